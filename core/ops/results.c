#include "core/ops/results.h"

#include <string.h>

#include "core/base/numbers.h"
#include "core/ops/coherence/coherence.h"
#include "core/ops/cwt/result.h"
#include "core/ops/detect/detect.h"
#include "core/ops/dwt/result.h"
#include "core/ops/eigs/eigs.h"
#include "core/ops/reduce/reduce.h"
#include "core/ops/ridges/ridges.h"
#include "core/ops/stft/stft.h"
#include "core/ops/xcorr/results.h"

static const ResultKind *const kinds[] = {
    &cwt_result,     &stft_result,       &ridges_result,     &coherence_result, &dwt_result,
    &xcorr_result,   &xcorr_peak_result, &xcorr_flow_result, &peaks_result,     &find_result,
    &regions_result, &reduce_result,     &eigs_result,       &clusters_result,  &bands_result,
};

const ResultKind *result_kind_find(const char *name) {
    for (int i = 0; i < COUNT_OF(kinds); i++)
        if (strcmp(kinds[i]->name, name) == 0)
            return kinds[i];
    return nullptr;
}

// The list of operators.
#include <string.h>

#include "core/base/numbers.h"
#include "pipeline/operators/descriptors.h"
#include "pipeline/options/words.h"

const Operator *const operators[] = {
    &cwt_operator,       &icwt_operator,      &stft_operator,
    &istft_operator,     &spectrum_operator,  &ridges_operator,
    &coherence_operator, &dwt_operator,       &idwt_operator,
    &threshold_operator, &conv_operator,      &deconv_operator,
    &xcorr_operator,     &align_operator,     &peaks_operator,
    &find_operator,      &regions_operator,   &cut_operator,
    &reduce_operator,    &normalize_operator, &calc_operator,
    &resample_operator,  &solve_operator,     &eigs_operator,
    &pca_operator,       &convert_operator,   nullptr,
};

const Operator *operator_find(const char *name, Error *err) {
    const char *names[COUNT_OF(operators)] = {};
    for (int i = 0; operators[i]; i++) {
        names[i] = operators[i]->name;
        if (strcmp(name, names[i]) == 0)
            return operators[i];
    }
    fail_unknown("command", name, names, err);
    return nullptr;
}

const Option *operator_get_operand_option(const Operator *op) {
    return op->operands ? op->operands->option : nullptr;
}

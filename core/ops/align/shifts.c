// Finds a coarse peak on binned frames, and refines it at a few lags on the unbinned frames. If the
// peak is ambiguous, all lags are searched without binning.
#include "core/ops/align/shifts.h"

#include <math.h>

#include "core/ops/align/peak.h"

enum {
    BINNED_SIDE = 64,
    MAX_BIN_SIZE = 8,
    MAX_ROUND_COUNT = 4,
    PART_SAMPLES = 1 << 16,
    MAX_PART_COUNT = 1024
};

ShiftFinder shift_finder_make(const FrameGeometry *geometry, const Context *context) {
    ShiftFinder self = {.full_search = {*geometry, *context, .bin = {1, 1, 1}}};
    self.binned_search = self.full_search;
    // 1-D signals are not binned, since binning would remove most of an audio spectrum.
    for (int reverse_index = 0; geometry->a[1] > 1 && reverse_index < FRAME_AXES; reverse_index++)
        self.binned_search.bin[reverse_index] = max64(
            1, min64(MAX_BIN_SIZE,
                     min64(geometry->a[reverse_index], geometry->b[reverse_index]) / BINNED_SIDE));
    return self;
}

typedef struct {
    Comparison pair;
    LagPeak peak;
    bool is_pending; // another comparison is needed
} Candidate;

// Adds `offset` to `pair->lag`, and updates the overlap. Returns false if the overlap is empty.
static bool move_comparison(const CompareJob *job, Comparison *pair, const double *offset) {
    bool has_overlap = true;
    for (int reverse_index = 0; reverse_index < FRAME_AXES; reverse_index++) {
        const int64_t lag = pair->lag[reverse_index] += llround(offset[reverse_index]);
        pair->first[reverse_index] = max64(0, lag + job->radius[reverse_index]);
        pair->count[reverse_index] =
            min64(job->a[reverse_index] - (reverse_index == 0),
                  job->b[reverse_index] + lag - job->radius[reverse_index]) -
            pair->first[reverse_index];
        has_overlap &= pair->count[reverse_index] > 0;
    }
    return has_overlap;
}

static void evaluate_candidate(const CompareJob *job, const LagSums *sums, double lag_count,
                               bool is_last, Candidate *candidate) {
    const double max_offset = 0.75; // the polynomial is less accurate at larger offsets
    const LagPeak *peak = &candidate->peak;
    candidate->peak = lag_peak_fit(job, &candidate->pair, sums, lag_count);
    const double distance =
        fmax(fabs(peak->offset[0]), fmax(fabs(peak->offset[1]), fabs(peak->offset[2])));
    candidate->is_pending = distance > max_offset && !is_last;
    if (candidate->is_pending)
        candidate->peak.is_inside = false,
        candidate->is_pending = move_comparison(job, &candidate->pair, peak->offset);
}

static bool compare_pending(ShiftFinder *self, CompareJob job, Candidate **pending, bool is_last,
                            Error *err) {
    const Context *context = &self->full_search.context;
    const int64_t sums_per_pair = (2 * job.radius[2] + 1) * (int64_t)job.part_count;
    const int64_t upload_bytes = job.count * (int64_t)sizeof(Comparison),
                  download_bytes = job.count * sums_per_pair * (int64_t)sizeof(LagSums);
    Comparison *pairs = scratch_reserve(&self->comparisons[0], DEVICE_CPU, upload_bytes, err);
    if (!pairs)
        return false;
    for (int64_t i = 0; i < job.count; i++)
        pairs[i] = pending[i]->pair;
    job.comparisons =
        device_upload(context->device, pairs, upload_bytes, &self->comparisons[1], err);
    if (!job.comparisons)
        return false;
    job.sums = scratch_reserve(&self->sums[1], context->device, download_bytes, err);
    if (!job.sums)
        return false;
    if (!FOR_DEVICE(context->device, align_get_cpu_kernels,
                    align_get_cuda_kernels)(context->precision)
             ->compare_frames(&job, err))
        return false;
    const LagSums *sums =
        device_download(context->device, job.sums, download_bytes, &self->sums[0], err);
    if (!sums)
        return false;
    const double lag_count = lag_search_count_lags(&self->full_search);
#pragma omp parallel for if (job.count > 64)
    for (int64_t i = 0; i < job.count; i++)
        evaluate_candidate(&job, sums + i * sums_per_pair, lag_count, is_last, pending[i]);
    return true;
}

static FramePairs get_frame_pair(const ShiftFinder *self, const FramePairs *frames, int64_t index) {
    const FrameGeometry *geometry = &self->full_search.geometry;
    const int64_t size = get_real_size(self->full_search.context.precision);
    return (FramePairs){
        frames->a + index * frame_count_elements(geometry->a) * size,
        frames->b + index % frames->b_count * frame_count_elements(geometry->b) * size, 1, 1};
}

// `pending` is scratch with capacity for one pointer per candidate.
static bool refine_peaks(ShiftFinder *self, const FramePairs *frames,
                         const CoarsePeak *coarse_peaks, Candidate *candidates, Candidate **pending,
                         Error *err) {
    const FrameGeometry *geometry = &self->full_search.geometry;
    CompareJob job = {
        .part_count =
            (int)min64(MAX_PART_COUNT, ceil_div(frame_count_elements(geometry->a), PART_SAMPLES))};
    for (int reverse_index = 0; reverse_index < FRAME_AXES; reverse_index++)
        job.a[reverse_index] = geometry->a[reverse_index],
        job.b[reverse_index] = geometry->b[reverse_index],
        job.radius[reverse_index] = geometry->max_lag[reverse_index] > 0 ? LAG_RADIUS : 0;
    for (int64_t i = 0; i < frames->count; i++) {
        const FramePairs frame_pair = get_frame_pair(self, frames, i);
        const CoarsePeak *coarse = &coarse_peaks[i];
        candidates[i] = (Candidate){
            .pair = {frame_pair.a, frame_pair.b, .means = {coarse->means[0], coarse->means[1]},
                     .gains = {1 / sqrt(coarse->variances[0]), 1 / sqrt(coarse->variances[1])}}};
        candidates[i].is_pending =
            coarse->value > 0 && move_comparison(&job, &candidates[i].pair, coarse->lag);
    }
    for (int round = 1; round <= MAX_ROUND_COUNT; round++) {
        job.count = 0;
        for (Candidate *candidate = candidates; candidate < candidates + frames->count; candidate++)
            if (candidate->is_pending)
                pending[job.count++] = candidate;
        if (job.count && !compare_pending(self, job, pending, round == MAX_ROUND_COUNT, err))
            return false;
    }
    return true;
}

static Shift get_shift(const FrameGeometry *geometry, const Candidate *candidate) {
    const LagPeak *peak = &candidate->peak;
    Shift shift = {.value = fmin(peak->value, 1),
                   .is_valid = peak->is_inside && peak->value > peak->noise_threshold};
    for (int reverse_index = 0; reverse_index < FRAME_AXES; reverse_index++) {
        shift.lag[reverse_index] =
            (double)candidate->pair.lag[reverse_index] + peak->offset[reverse_index];
        shift.curvature[reverse_index] = peak->curvature[reverse_index];
        shift.is_valid &= fabs(shift.lag[reverse_index]) <= geometry->max_lag[reverse_index] + 0.5;
    }
    return shift.is_valid ? shift : (Shift){.value = shift.value};
}

// Returns true if the coarse peak has no competing peak, and the detail that binning removes also
// matches at its lag.
static bool is_unambiguous(const CoarsePeak *coarse, const LagPeak *peak) {
    const double max_second_peak_ratio = 0.8, min_detail_coefficient = 0.1;
    const double binned_fraction = fmin(1, 1 / sqrt(peak->variances[0] * peak->variances[1]));
    return coarse->second_peak < max_second_peak_ratio * coarse->value &&
           peak->value - binned_fraction * coarse->value >
               min_detail_coefficient * (1 - binned_fraction) - 1e-6;
}

bool shift_finder_run(ShiftFinder *self, const FramePairs *frames, Shift *shifts, Error *err) {
    const FrameGeometry *geometry = &self->full_search.geometry;
    CoarsePeak *coarse_peaks = scratch_reserve(&self->coarse_peaks, DEVICE_CPU,
                                               frames->count * (int64_t)sizeof *coarse_peaks, err);
    Candidate *candidates =
        coarse_peaks
            ? scratch_reserve(&self->candidates, DEVICE_CPU,
                              frames->count * (int64_t)(sizeof *candidates + sizeof(Candidate *)),
                              err)
            : nullptr;
    Candidate **pending = candidates ? (Candidate **)(candidates + frames->count) : nullptr;
    if (!pending || !lag_search_run(&self->binned_search, frames, coarse_peaks, err) ||
        !refine_peaks(self, frames, coarse_peaks, candidates, pending, err))
        return false;
    for (int64_t i = 0; i < frames->count; i++) {
        const FramePairs frame_pair = get_frame_pair(self, frames, i);
        shifts[i] = get_shift(geometry, &candidates[i]);
        if (frame_count_elements(self->binned_search.bin) == 1 ||
            (shifts[i].is_valid && is_unambiguous(&coarse_peaks[i], &candidates[i].peak)))
            continue;
        context_log_method(&self->full_search.context, "a frame needs the search of every lag");
        if (!lag_search_run(&self->full_search, &frame_pair, &coarse_peaks[i], err) ||
            !refine_peaks(self, &frame_pair, &coarse_peaks[i], &candidates[i], pending, err))
            return false;
        shifts[i] = get_shift(geometry, &candidates[i]);
    }
    return true;
}

void shift_finder_free(ShiftFinder *self) {
    lag_search_free(&self->binned_search), lag_search_free(&self->full_search);
    scratch_free(&self->candidates), scratch_free(&self->coarse_peaks);
    for (int i = 0; i < 2; i++)
        scratch_free(&self->comparisons[i]), scratch_free(&self->sums[i]);
}

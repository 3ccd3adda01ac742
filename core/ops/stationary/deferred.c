#include "core/ops/stationary/deferred.h"

#include "core/base/memory.h"
#include "core/data/lazy/region.h"

typedef struct {
    Producer producer;
    DeferredBands *shared;
    int level, code;
    Array bands[DWT_MAX_BANDS];
} BandProducer;

struct DeferredBands {
    LevelTransform levels;
    Array source;
    Scratch approximations[2]; // Indexed by the parity of the level.
    int approximation_level;   // The most recently computed level.
    BandTransform *transforms;
    int reference_count;
};

static void *get_device_buffer(const DeferredBands *self, Array *array, Error *err) {
    if (array_get_address(array) || array->producer)
        return (void *)array_move_to_device(array, array->dtype, self->levels.device, err);
    *array = (Array){.dtype = self->source.dtype, .shape = self->source.shape};
    return array_alloc_on(array, self->levels.device, err);
}

// Only the latest approximation is stored. An earlier one is recomputed from the source.
static void *compute_approximation(DeferredBands *self, int level, Error *err) {
    self->approximation_level = level < self->approximation_level ? 0 : self->approximation_level;
    void *image = self->approximation_level
                      ? self->approximations[self->approximation_level % 2].data
                      : get_device_buffer(self, &self->source, err);
    while (image && self->approximation_level < level) {
        const int next = ++self->approximation_level;
        void *bands[DWT_MAX_BANDS] = {
            levels_reserve(&self->levels, &self->approximations[next % 2], err)};
        image =
            bands[0] && levels_split(&self->levels, next, image, bands, err) ? bands[0] : nullptr;
    }
    return image;
}

bool deferred_compute_bands(DeferredBands *self, int level, unsigned code_count, Array *bands,
                            Error *err) {
    void *image = compute_approximation(self, level - 1, err), *addresses[DWT_MAX_BANDS] = {};
    bool ok = image != nullptr;
    for (int code = 0; ok && code < DWT_MAX_BANDS; code++)
        if (code_count >> code & 1)
            ok = (addresses[code] = get_device_buffer(self, &bands[code], err)) != nullptr;
    if (ok && !addresses[0] && self->levels.layout.kind == DWT_STARLET)
        ok = (addresses[0] =
                  levels_reserve(&self->levels, &self->approximations[level % 2], err)) != nullptr;
    ok = ok && levels_split(&self->levels, level, image, addresses, err);
    for (int code = 1; code < DWT_MAX_BANDS; code++)
        for (BandTransform *transform = self->transforms; ok && transform && addresses[code];
             transform = transform->next)
            ok = transform->apply(transform, level, code, &bands[code], err);
    return ok;
}

// Computes the entire band, and frees it after the read.
static bool read_band(Producer *producer, const Box *box, void *out, Error *err) {
    BandProducer *band = (BandProducer *)producer;
    Array *computed = &band->bands[band->code];
    const bool ok =
        deferred_compute_bands(band->shared, band->level, 1U << band->code, band->bands, err) &&
        array_read_region(computed, box, out, err);
    array_free(computed);
    return ok;
}

static void release_bands(DeferredBands *self) {
    if (--self->reference_count > 0)
        return;
    for (BandTransform *transform = self->transforms, *next_transform = nullptr; transform;
         transform = next_transform)
        next_transform = transform->next, transform->destroy(transform);
    levels_free(&self->levels);
    array_free(&self->source);
    scratch_free(&self->approximations[0]), scratch_free(&self->approximations[1]);
    memory_free(self);
}

static void destroy_band(Producer *producer) {
    BandProducer *band = (BandProducer *)producer;
    array_free(&band->bands[band->code]);
    release_bands(band->shared);
    memory_free(band);
}

bool deferred_attach(const LevelTransform *levels, Array *source, Dataset *bands, Error *err) {
    DeferredBands *self = memory_alloc(1, sizeof *self, err);
    if (!self)
        return false;
    *self = (DeferredBands){.levels = *levels, .source = array_move(source), .reference_count = 1};
    bool ok = true;
    for (DwtBandId band_id = {}; ok && dwt_get_next_band(&levels->layout, &band_id);) {
        BandProducer *band = memory_alloc(1, sizeof *band, err);
        ok = band != nullptr;
        if (ok) {
            Array *array = dwt_find_band(bands, &levels->layout, band_id.level, band_id.code);
            *band = (BandProducer){{.read_region = read_band,
                                    .destroy = destroy_band,
                                    .constraints.granularity = array_get_element_count(array)},
                                   self,
                                   band_id.level,
                                   .code = band_id.code};
            array_set_producer(array, &band->producer);
            self->reference_count++;
        }
    }
    release_bands(self);
    return ok;
}

DeferredBands *deferred_find(const Dataset *dataset, const Context *context) {
    for (const Array *band = dataset->arrays; band < dataset->arrays + dataset->count; band++)
        if (!band->producer || band->producer->read_region != read_band)
            return nullptr;
    DeferredBands *self = ((BandProducer *)dataset->arrays->producer)->shared;
    return self->levels.device == context->device && self->levels.precision == context->precision
               ? self
               : nullptr;
}

void deferred_add_transform(DeferredBands *self, BandTransform *transform) {
    BandTransform **end = &self->transforms;
    while (*end)
        end = &(*end)->next;
    *end = transform;
}

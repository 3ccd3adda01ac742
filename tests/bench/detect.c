#include <stdio.h>
#include <stdlib.h>

#include "core/ops/detect/tiles.h"
#include "tests/bench/bench.h"

typedef enum { SEARCH_PEAKS, SEARCH_FIND, SEARCH_REGIONS, SEARCH_LABELS } Search;

typedef struct {
    Tiles tiles;
    Search search;
    Cut cut;
    int connectivity;
    bool should_download;
    int32_t *labels;
} Case;

static void run_case(void *state) {
    Case *c = state;
    Detector *detector = &c->tiles.detector;
    Error err;
    if (c->search < SEARCH_REGIONS)
        require(
            (c->search == SEARCH_PEAKS ? detector_find_peaks : detector_find)(detector, &c->cut, 1,
                                                                              &err) &&
                (!c->should_download || detector_fetch(detector, detector->work.list,
                                                       detector->hit_count * sizeof(Hit), &err)),
            &err);
    else
        require(detector_find_regions(detector, &c->cut, 1, c->connectivity, 0, &err) &&
                    (!c->labels || detector_paint(detector, c->labels, &err)) &&
                    (!c->should_download ||
                     detector_fetch(detector, detector->work.retained_regions,
                                    detector->retained_count * sizeof(RegionStats), &err)),
                &err);
}

static void read_floats(Array *array, const char *path) {
    Error err;
    require(array_alloc(array, &err), &err);
    FILE *file = fopen(path, "rb");
    require((file && fread(array->data, array_get_byte_count(array), 1, file) == 1) ||
                fail(&err, "cannot read %s", path),
            &err);
    fclose(file);
}

// Searches file=PATH, which is raw float32 so that other libraries can read the same data. The
// result stays on the device unless downloads=1.
double bench_detect(void) {
    const Context context = {.device = get_device_setting()};
    Dataset buffers = {};
    Error err;
    const Shape shape = get_shape_setting("shape", "8192x8192");
    Array *array = dataset_add(&buffers, "data", DTYPE_F32, shape, &err);
    require(array, &err);
    read_floats(array, get_setting("file", "data.raw"));
    Case c = {.search = get_choice_setting(
                  "search", (const char *[]){"peaks", "find", "regions", "labels", nullptr}, 0),
              .cut =
                  cut_from_threshold(strtod(get_setting("above", "0"), nullptr), PRECISION_SINGLE),
              .connectivity = (int)get_integer_setting("connectivity", shape.ndim),
              .should_download = get_integer_setting("downloads", 0)};
    require(tiles_open(&c.tiles, &buffers, DIVIDE_NOT, &context, &err), &err);
    if (c.search == SEARCH_LABELS) {
        array = dataset_add(&buffers, "labels", DTYPE_I32, shape, &err);
        require(array && (c.labels = array_alloc_on(array, context.device, &err)), &err);
    }
    const double milliseconds = time_on_device(run_case, &c);
    tiles_close(&c.tiles);
    dataset_free(&buffers);
    return milliseconds;
}

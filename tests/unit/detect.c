#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/numbers.h"
#include "core/data/dataset/table.h"
#include "core/data/lazy/region.h"
#include "core/device_memory.h"
#include "core/ops/detect/detect.h"
#include "tests/unit/check.h"

// A test input. Its values are small integers, so they and their sums are exact in every dtype.
typedef struct {
    int dims;
    int64_t size[4]; // planes, depth, height, width
    int64_t count;
    Array array; // float64
    double *values;
} Scene;

typedef enum {
    NOISE,
    FEW_LEVELS,
    PLATEAUS,
    SPARSE,
    CHECKERBOARD,
    SPIRAL,
    COMB,
    FULL,
    EMPTY,
    PATTERN_COUNT
} Pattern;

static void unravel_index(const Scene *scene, int64_t index, int64_t coordinates[4]) {
    for (int axis = 3; axis >= 0; index /= scene->size[axis--])
        coordinates[axis] = index % scene->size[axis];
}

static double evaluate_pattern(Pattern pattern, const int64_t size[4],
                               const int64_t coordinates[4]) {
    const int64_t y = coordinates[2], x = coordinates[3];
    const int64_t ring = min64(min64(y, size[2] - 1 - y), min64(x, size[3] - 1 - x));
    switch (pattern) {
    case NOISE:
        return (double)random_between(-1000, 1000);
    case FEW_LEVELS:
        return (double)random_between(-1, 2);
    case PLATEAUS:
        return round(2 * sin((double)x / 29) + 2 * sin((double)y / 3) +
                     sin((double)coordinates[1]) + 0.3 * random_uniform());
    case SPARSE:
        return random_uniform() < 0.1;
    case CHECKERBOARD:
        return (double)((coordinates[1] + y + x) % 2);
    case SPIRAL: // concentric rings, each opened near a corner and joined to the next
        return (ring % 2 == 1) != (ring > 0 && y == ring + 1 && x == ring);
    case COMB:
        return x % 2 == 0 || y == size[2] - 1;
    default:
        return pattern == FULL;
    }
}

static Scene make_random_scene(int trial) {
    Scene scene = {.dims = 1 + trial / PATTERN_COUNT % 3, .size = {random_between(1, 3), 1, 1, 1}};
    const int64_t widths[] = {1, 2, 3, 63, 64, 65, 128, 129};
    const bool is_large = trial / PATTERN_COUNT / 3 % 3 == 2;
    scene.size[3] = trial / PATTERN_COUNT / 3 % 3 == 0
                        ? widths[random_between(0, COUNT_OF(widths) - 1)]
                        : random_between(66, 200);
    if (scene.dims == 1 && is_large)
        scene.size[3] *= 300;
    if (scene.dims > 1)
        scene.size[2] = is_large && scene.dims == 2 ? 190 : random_between(is_large ? 9 : 1, 20);
    if (scene.dims > 2)
        scene.size[1] = random_between(is_large ? 5 : 1, 8);
    Shape shape = {1, {scene.size[0]}};
    for (int axis = 4 - scene.dims; axis < 4; axis++)
        shape.size[shape.ndim++] = scene.size[axis];
    scene.array = allocate_array(DTYPE_F64, shape);
    scene.values = scene.array.data;
    scene.count = shape_get_element_count(&shape);
    for (int64_t i = 0, coordinates[4]; i < scene.count; i++) {
        unravel_index(&scene, i, coordinates);
        scene.values[i] = evaluate_pattern(trial % PATTERN_COUNT, scene.size, coordinates);
    }
    return scene;
}

enum { TRIAL_COUNT = PATTERN_COUNT * 3 * 3 };

// Writes the indices of the neighbours that differ on at most `connectivity` axes to `out`, and
// returns their count.
static int find_neighbours(const Scene *scene, int64_t index, int connectivity, int64_t out[26]) {
    int64_t coordinates[4];
    unravel_index(scene, index, coordinates);
    int count = 0;
    for (int code = 0; code < 27; code++) {
        const int step[4] = {0, code / 9 - 1, code / 3 % 3 - 1, code % 3 - 1};
        const int changed_axis_count = abs(step[1]) + abs(step[2]) + abs(step[3]);
        bool is_inside = changed_axis_count > 0 && changed_axis_count <= connectivity;
        int64_t neighbour = 0;
        for (int axis = 0; is_inside && axis < 4; axis++) {
            is_inside = coordinates[axis] + step[axis] >= 0 &&
                        coordinates[axis] + step[axis] < scene->size[axis];
            neighbour = neighbour * scene->size[axis] + coordinates[axis] + step[axis];
        }
        if (is_inside)
            out[count++] = neighbour;
    }
    return count;
}

static void *allocate_zeroed(int64_t count, int64_t size) {
    void *block = calloc(count + 1, size);
    if (!block)
        abort();
    return block;
}

typedef struct {
    int64_t *members, count, min_coordinates[4], max_coordinates[4];
    bool *is_visited;
} FloodFill;

// Collects the elements connected to `seed` through values in [`min_value`, `max_value`].
static void run_flood_fill(FloodFill *flood, const Scene *scene, int64_t seed, int connectivity,
                           double min_value, double max_value) {
    flood->members[0] = seed;
    flood->count = flood->is_visited[seed] = true;
    unravel_index(scene, seed, flood->min_coordinates);
    unravel_index(scene, seed, flood->max_coordinates);
    for (int64_t i = 0, neighbours[26], coordinates[4]; i < flood->count; i++) {
        unravel_index(scene, flood->members[i], coordinates);
        for (int axis = 0; axis < 4; axis++) {
            flood->min_coordinates[axis] = min64(flood->min_coordinates[axis], coordinates[axis]);
            flood->max_coordinates[axis] = max64(flood->max_coordinates[axis], coordinates[axis]);
        }
        for (int k = find_neighbours(scene, flood->members[i], connectivity, neighbours); k--;) {
            const double value = scene->values[neighbours[k]];
            if (!flood->is_visited[neighbours[k]] && value >= min_value && value <= max_value)
                flood->is_visited[flood->members[flood->count++] = neighbours[k]] = true;
        }
    }
}

// The cells of a table, in row-major order.
typedef struct {
    double *cells;
    int64_t count;
} Cells;

static void append_cell(Cells *cells, double value) {
    cells->cells[cells->count++] = value;
}

static void append_point(Cells *cells, const Scene *scene, int64_t index) {
    int64_t coordinates[4];
    unravel_index(scene, index, coordinates);
    if (scene->size[0] > 1)
        append_cell(cells, (double)coordinates[0] + 1);
    for (int axis = 4 - scene->dims; axis < 4; axis++)
        append_cell(cells, (double)coordinates[axis]);
    if (scene->dims == 1)
        append_cell(cells, (double)coordinates[3]);
    append_cell(cells, scene->values[index]);
}

static bool table_equals(const Dataset *table, const Cells *expected) {
    bool is_equal = table_get_row_count(table) * table->column_count == expected->count;
    for (int column = 0; is_equal && column < table->column_count; column++) {
        Array double_column = copy_array_as(&table->arrays[column], DTYPE_F64);
        for (int64_t row = 0; row < table_get_row_count(table); row++)
            is_equal &= ((double *)double_column.data)[row] ==
                        expected->cells[row * table->column_count + column];
        array_free(&double_column);
    }
    return is_equal;
}

// Produces a materialized array in small tiles, as cwt produces its coefficients.
typedef struct {
    Producer producer;
    Array source;
} TiledProducer;

static bool copy_region(Producer *producer, const Box *box, void *out, Error *err) {
    Array *source = &((TiledProducer *)producer)->source;
    RegionReader reader = {source, source->dtype, .device = producer->device};
    const bool ok = region_read(&reader, box, out, err);
    region_reader_free(&reader);
    return ok;
}

static void destroy_tiled_producer(Producer *producer) {
    array_free(&((TiledProducer *)producer)->source);
    free(producer);
}

static bool use_tiled_input;

static Dataset make_scene_dataset(const Scene *scene, Backend *backend) {
    Array array =
        copy_array_as(&scene->array, precision_get_real_dtype(backend->context.precision));
    Dataset dataset = make_dataset(&array);
    array_free(&array);
    backend->context.dims = scene->dims;
    if (!use_tiled_input)
        return dataset;
    Array *main = dataset_get_main(&dataset);
    TiledProducer *self = allocate_zeroed(1, sizeof *self);
    *self = (TiledProducer){{.read_region = copy_region,
                             .destroy = destroy_tiled_producer,
                             .device = backend->context.device,
                             .is_computed = true,
                             .constraints.preferred_bytes = scene->size[3] > 200 ? 4096 : 256},
                            array_move(main)};
    array_set_producer(main, &self->producer);
    backend->context.usage = USE_TEXT;
    return dataset;
}

// Returns the index of the member nearest to the plateau's centre, or -1 if `flood` is not a peak.
static int64_t find_plateau_centre(const FloodFill *flood, const Scene *scene) {
    const int neighbour_count = (int)pow(3, scene->dims) - 1;
    int64_t centre = -1, min_distance = INT64_MAX;
    for (int64_t i = 0, neighbours[26], coordinates[4]; i < flood->count; i++) {
        const int64_t member = flood->members[i];
        if (find_neighbours(scene, member, 3, neighbours) < neighbour_count)
            return -1;
        for (int k = 0; k < neighbour_count; k++)
            if (scene->values[neighbours[k]] > scene->values[member])
                return -1;
        unravel_index(scene, member, coordinates);
        int64_t distance = 0;
        for (int axis = 0; axis < 4; axis++)
            distance += llabs(2 * coordinates[axis] - flood->min_coordinates[axis] -
                              flood->max_coordinates[axis]);
        if (distance < min_distance || (distance == min_distance && member < centre))
            min_distance = distance, centre = member;
    }
    return centre;
}

static bool *compute_reference_peaks(const Scene *scene, double above) {
    bool *peaks = allocate_zeroed(scene->count, 1);
    FloodFill flood = {.members = allocate_zeroed(scene->count, 8),
                       .is_visited = allocate_zeroed(scene->count, 1)};
    for (int64_t i = 0; i < scene->count; i++) {
        if (flood.is_visited[i] || scene->values[i] <= above)
            continue;
        run_flood_fill(&flood, scene, i, 3, scene->values[i], scene->values[i]);
        const int64_t centre = find_plateau_centre(&flood, scene);
        if (centre >= 0)
            peaks[centre] = true;
    }
    free(flood.members), free(flood.is_visited);
    return peaks;
}

// Greedy non-maximum suppression: selects the strongest candidate and suppresses those within the
// minimum distance, until none remains.
static void append_strongest_peaks(Cells *cells, const Scene *scene, const PeaksParams *params,
                                   bool *is_candidate) {
    const int64_t plane_size = scene->count / scene->size[0];
    bool *is_selected = allocate_zeroed(scene->count, 1);
    for (int64_t first = 0; first < scene->count; first += plane_size)
        for (int64_t count = 0; !params->top || count < params->top; count++) {
            int64_t best_index = -1, best_position[4], position[4];
            for (int64_t i = first; i < first + plane_size; i++)
                if (is_candidate[i] &&
                    (best_index < 0 || scene->values[i] > scene->values[best_index]))
                    best_index = i;
            if (best_index < 0)
                break;
            is_selected[best_index] = true;
            if (params->top)
                append_point(cells, scene, best_index);
            unravel_index(scene, best_index, best_position);
            for (int64_t i = first; i < first + plane_size; i++) {
                if (!is_candidate[i])
                    continue;
                unravel_index(scene, i, position);
                is_candidate[i] = max64(llabs(best_position[1] - position[1]),
                                        max64(llabs(best_position[2] - position[2]),
                                              llabs(best_position[3] - position[3]))) >=
                                  (int64_t)params->min_distance.value;
            }
        }
    for (int64_t i = 0; !params->top && i < scene->count; i++)
        if (is_selected[i])
            append_point(cells, scene, i);
    free(is_selected);
}

static void check_peaks(const Scene *scene, const PeaksParams *params, const Cells *expected) {
    for (Backend backend; next_backend(&backend);) {
        Dataset dataset = make_scene_dataset(scene, &backend);
        Error err = {};
        expect(peaks_run(params, &dataset, &backend.context, &err) &&
                   table_equals(&dataset, expected),
               "%s: wrong for %s %s", backend.name, format_shape(&scene->array.shape).text,
               err.message);
        dataset_free(&dataset);
    }
}

static void test_peaks_match_definition(void) {
    for (int trial = 0; trial < TRIAL_COUNT; trial++) {
        Scene scene = make_random_scene(trial);
        const PeaksParams params = {.above = {trial % 2 ? LEVEL_VALUE : LEVEL_NONE, trial % 4 - 2}};
        bool *peaks = compute_reference_peaks(&scene, trial % 2 ? params.above.value : -INFINITY);
        Cells expected = {allocate_zeroed(5 * scene.count, 8), 0};
        for (int64_t i = 0; i < scene.count; i++)
            if (peaks[i])
                append_point(&expected, &scene, i);
        check_peaks(&scene, &params, &expected);
        free(peaks), free(expected.cells), array_free(&scene.array);
    }
}

static void test_strongest_peaks_match_greedy_search(void) {
    for (int trial = 0; trial < 27; trial++) {
        Scene scene =
            make_random_scene(trial % 9 * PATTERN_COUNT + (trial % 4 ? NOISE : FEW_LEVELS));
        const bool has_top_limit = trial >= 9 || scene.count > 20000;
        const PeaksParams params = {.min_distance.value =
                                        trial < 18 ? (double)random_between(2, 12) : 1,
                                    .top = has_top_limit ? random_between(1, 40) : 0};
        bool *peaks = compute_reference_peaks(&scene, -INFINITY);
        Cells expected = {allocate_zeroed(5 * scene.count, 8), 0};
        append_strongest_peaks(&expected, &scene, &params, peaks);
        check_peaks(&scene, &params, &expected);
        free(peaks), free(expected.cells), array_free(&scene.array);
    }
}

static void test_find_matches_linear_scan(void) {
    for (int trial = 0; trial < TRIAL_COUNT; trial += 2) {
        Scene scene = make_random_scene(trial);
        const Level above = {trial % 4 ? LEVEL_VALUE : LEVEL_NONE, trial % 3 - 1};
        Cells expected = {allocate_zeroed(5 * scene.count, 8), 0};
        for (int64_t i = 0; i < scene.count; i++)
            if (above.kind == LEVEL_NONE ? scene.values[i] != 0 : scene.values[i] > above.value)
                append_point(&expected, &scene, i);
        for (Backend backend; next_backend(&backend);) {
            Dataset dataset = make_scene_dataset(&scene, &backend);
            Error err = {};
            expect(find_run(above, &dataset, &backend.context, &err) &&
                       table_equals(&dataset, &expected),
                   "%s: wrong in trial %d %s", backend.name, trial, err.message);
            dataset_free(&dataset);
        }
        free(expected.cells), array_free(&scene.array);
    }
}

static void append_region(Cells *cells, const Scene *scene, const FloodFill *flood, int32_t label) {
    double position[4] = {}, weighted[4] = {}, sum = 0, max = -INFINITY;
    for (int64_t i = 0, coordinates[4]; i < flood->count; i++) {
        const double value = scene->values[flood->members[i]];
        unravel_index(scene, flood->members[i], coordinates);
        sum += value;
        max = fmax(max, value);
        for (int axis = 0; axis < 4; axis++) {
            position[axis] += (double)coordinates[axis];
            weighted[axis] += (double)coordinates[axis] * value;
        }
    }
    const double area = (double)flood->count;
    const int first = 4 - scene->dims;
    if (scene->size[0] > 1)
        append_cell(cells, (double)flood->min_coordinates[0] + 1);
    append_cell(cells, label);
    append_cell(cells, area);
    for (int axis = first; axis < 4; axis++)
        append_cell(cells, position[axis] / area);
    for (int axis = first; axis < 4; axis++)
        append_cell(cells, sum == 0 ? position[axis] / area : weighted[axis] / sum);
    append_cell(cells, sum);
    append_cell(cells, max);
    for (int axis = first; axis < 4; axis++)
        append_cell(cells, (double)flood->min_coordinates[axis]);
    for (int axis = first; axis < 4; axis++)
        append_cell(cells, (double)flood->max_coordinates[axis]);
    if (scene->dims > 1)
        return;
    append_cell(cells, position[3] / area);
    append_cell(cells, (double)flood->min_coordinates[3]);
    append_cell(cells, (double)flood->max_coordinates[3] + 1);
}

static int32_t *compute_reference_regions(const Scene *scene, const RegionsParams *params,
                                          Cells *cells) {
    int32_t *labels = allocate_zeroed(scene->count, sizeof *labels), label = 0;
    FloodFill flood = {.members = allocate_zeroed(scene->count, 8),
                       .is_visited = allocate_zeroed(scene->count, 1)};
    for (int64_t i = 0; i < scene->count; i++) {
        if (i % (scene->count / scene->size[0]) == 0)
            label = 0;
        if (flood.is_visited[i] || scene->values[i] <= params->above.value)
            continue;
        run_flood_fill(&flood, scene, i, (int)params->connectivity, params->above.value + 1,
                       INFINITY);
        if (flood.count < (int64_t)params->min_area.value)
            continue;
        append_region(cells, scene, &flood, ++label);
        for (int64_t k = 0; k < flood.count; k++)
            labels[flood.members[k]] = label;
    }
    free(flood.members), free(flood.is_visited);
    return labels;
}

static void test_regions_match_flood_fill(void) {
    for (int trial = 0; trial < 2 * TRIAL_COUNT; trial++) {
        Scene scene = make_random_scene(trial);
        const RegionsParams params = {
            .above = {LEVEL_VALUE, trial % PATTERN_COUNT < SPARSE ? trial % 4 - 2 : 0},
            .connectivity =
                trial < TRIAL_COUNT ? 1 : random_between(min64(2, scene.dims), scene.dims),
            .min_area.value = trial % 5 ? 0 : (double)random_between(2, 6)};
        Cells expected = {allocate_zeroed(17 * scene.count, 8), 0};
        int32_t *labels = compute_reference_regions(&scene, &params, &expected);
        for (Backend backend; next_backend(&backend);) {
            Dataset dataset = make_scene_dataset(&scene, &backend);
            Error err = {};
            expect(regions_run(&params, &dataset, &backend.context, &err) &&
                       table_equals(&dataset, &expected) &&
                       (use_tiled_input || (array_load(dataset_get_main(&dataset), &err) &&
                                            memcmp(dataset_get_main(&dataset)->data, labels,
                                                   scene.count * sizeof *labels) == 0)),
                   "%s: wrong in trial %d, %s %s", backend.name, trial,
                   format_shape(&scene.array.shape).text, err.message);
            dataset_free(&dataset);
        }
        free(labels), free(expected.cells), array_free(&scene.array);
    }
}

// Otsu's threshold separates two clusters, and the subpixel peak of a complex Gaussian is at its
// centre.
static void test_otsu_and_subpixel_match_ground_truth(void) {
    enum { SIZE = 90 };
    Array gaussian = allocate_array(DTYPE_C128, (Shape){2, {SIZE, SIZE}});
    Array clusters = allocate_array(DTYPE_F64, gaussian.shape);
    for (int y = 0; y < SIZE; y++)
        for (int x = 0; x < SIZE; x++) {
            const double magnitude = exp(-(pow(y - 40.3, 2) + pow(x - 63.8, 2)) / 200);
            double *pair = (double *)gaussian.data + 2 * (y * SIZE + x);
            pair[0] = magnitude * cos(x), pair[1] = magnitude * sin(x);
            ((double *)clusters.data)[y * SIZE + x] = (y < 30 ? 9000 : 0) + y % 2 * 980;
        }
    for (Backend backend; next_backend(&backend);) {
        const Precision precision = backend.context.precision;
        Array complex_image = copy_array_as(&gaussian, precision_get_complex_dtype(precision));
        Array levels =
            copy_array_as(&clusters, precision == PRECISION_DOUBLE ? DTYPE_I32 : DTYPE_F32);
        Dataset peaks = make_dataset(&complex_image), regions = make_dataset(&levels);
        Error err = {};
        expect(peaks_run(&(PeaksParams){.is_subpixel = true}, &peaks, &backend.context, &err) &&
                   table_get_row_count(&peaks) == 1 &&
                   fabs(*(double *)peaks.arrays[0].data - 40.3) < 1e-4 &&
                   fabs(*(double *)peaks.arrays[1].data - 63.8) < 1e-4,
               "%s: missed the top %s", backend.name, err.message);
        expect(regions_run(&(RegionsParams){.above.kind = LEVEL_OTSU}, &regions, &backend.context,
                           &err) &&
                   table_get_row_count(&regions) == 1 &&
                   *(int64_t *)regions.arrays[1].data == 30 * SIZE,
               "%s: missed the cluster %s", backend.name, err.message);
        array_free(&complex_image), array_free(&levels), dataset_free(&peaks),
            dataset_free(&regions);
    }
    array_free(&gaussian), array_free(&clusters);
}

static void test_detection_in_tiles(void) {
    use_tiled_input = true;
    test_peaks_match_definition();
    test_strongest_peaks_match_greedy_search();
    test_find_matches_linear_scan();
    test_regions_match_flood_fill();
    use_tiled_input = false;
}

const Check detect_checks[] = {
    {"detect finds the same in tiles", test_detection_in_tiles},
    {"detect finds the peaks and plateaus of the definition", test_peaks_match_definition},
    {"detect keeps the peaks that a greedy search does", test_strongest_peaks_match_greedy_search},
    {"detect finds the elements that a scan does", test_find_matches_linear_scan},
    {"detect labels and measures the regions that a flood fill does",
     test_regions_match_flood_fill},
    {"detect places a planted top and parts two clusters",
     test_otsu_and_subpixel_match_ground_truth},
    {0},
};

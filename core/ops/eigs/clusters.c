#include "core/ops/eigs/clusters.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "core/base/memory.h"
#include "core/linalg/seeded.h"

enum { RESTART_COUNT = 10, MAX_ITERATIONS = 100 };

static int64_t get_row_start(const SparseRows *matrix, int64_t row) {
    return matrix->starts ? matrix->starts[row] : row * matrix->order;
}

static int64_t get_column(const SparseRows *matrix, int64_t entry) {
    return matrix->starts ? matrix->columns[entry] : entry % matrix->order;
}

static bool compute_node_weight(const SparseRows *matrix, int64_t node, double *weight,
                                Error *err) {
    double degree = 0;
    bool has_edge = false;
    for (int64_t entry = get_row_start(matrix, node); entry < get_row_start(matrix, node + 1);
         entry++) {
        if (matrix->values[entry] < 0)
            return fail(err,
                        "element (%" PRId64 ", %" PRId64
                        ") is negative; --clusters takes affinities, not a Laplacian",
                        node, get_column(matrix, entry));
        degree += matrix->values[entry];
        has_edge = has_edge || (matrix->values[entry] > 0 && get_column(matrix, entry) != node);
    }
    *weight = 1 / sqrt(degree);
    return has_edge ||
           fail(err,
                "node %" PRId64
                ", counting from 0, has no edges, so it is in no cluster; join it or leave it out",
                node);
}

bool normalize_affinities(const SparseRows *matrix, Error *err) {
    if (matrix->part_count == 2)
        return fail(err, "--clusters takes real affinities, and these are complex");
    double *weights = memory_alloc(matrix->order, sizeof *weights, err);
    bool ok = weights != nullptr;
    for (int64_t node = 0; ok && node < matrix->order; node++)
        ok = compute_node_weight(matrix, node, &weights[node], err);
    for (int64_t node = 0; ok && node < matrix->order; node++)
        for (int64_t entry = get_row_start(matrix, node); entry < get_row_start(matrix, node + 1);
             entry++)
            matrix->values[entry] =
                matrix->values[entry] * weights[node] * weights[get_column(matrix, entry)];
    memory_free(weights);
    return ok;
}

// `count` is both the number of centers and the dimension of each point.
typedef struct {
    const double *points;
    int64_t row_count, count;
    double *centers, *sizes, *distances;
    int64_t *assignments;
    uint64_t draw_count;
} KMeans;

// Assigns each row to the nearest center in [`first`, `end`), unless an earlier center is nearer.
// Returns the sum of the squared distances.
static double assign_rows(const KMeans *self, int64_t first, int64_t end) {
    const int64_t count = self->count;
#pragma omp parallel for if (self->row_count * count > 1 << 14)
    for (int64_t row = 0; row < self->row_count; row++)
        for (int64_t center = first; center < end; center++) {
            double sum_of_squares = 0;
            for (int64_t i = 0; i < count; i++)
                sum_of_squares +=
                    pow(self->points[row * count + i] - self->centers[center * count + i], 2);
            if (center == 0 || sum_of_squares < self->distances[row])
                self->distances[row] = sum_of_squares, self->assignments[row] = center;
        }
    double sum = 0;
    for (int64_t row = 0; row < self->row_count; row++)
        sum += self->distances[row];
    return sum;
}

// k-means++: samples each center from the rows, with probability proportional to the squared
// distance from the earlier centers.
static double seed_centers(KMeans *self) {
    double sum = 0;
    for (int64_t center = 0; center < self->count; center++) {
        const double draw = get_seeded_uniform(self->draw_count++);
        int64_t row = center ? 0 : (int64_t)(draw * (double)self->row_count);
        for (double remaining = draw * sum;
             center && row + 1 < self->row_count && (remaining -= self->distances[row]) >= 0;)
            row++;
        memcpy(self->centers + center * self->count, self->points + row * self->count,
               self->count * sizeof(double));
        sum = assign_rows(self, center, center + 1);
    }
    return sum;
}

// Runs Lloyd's algorithm from the current assignment, whose sum of squared distances is `sum`. A
// center with no rows does not move.
static double run_lloyd(const KMeans *self, double sum) {
    const int64_t count = self->count;
    double previous_sum = INFINITY;
    for (int iteration = 0; iteration < MAX_ITERATIONS && sum < previous_sum * (1 - 1e-7);
         iteration++) {
        memset(self->sizes, 0, count * sizeof *self->sizes);
        for (int64_t row = 0; row < self->row_count; row++) {
            double *center = self->centers + self->assignments[row] * count;
            const double weight = 1 / ++self->sizes[self->assignments[row]];
            for (int64_t i = 0; i < count; i++)
                center[i] += (self->points[row * count + i] - center[i]) * weight;
        }
        previous_sum = sum, sum = assign_rows(self, 0, count);
    }
    return sum;
}

static void scale_to_unit_length(double *row, int64_t count) {
    double sum_of_squares = 0;
    for (int64_t i = 0; i < count; i++)
        sum_of_squares += row[i] * row[i];
    for (int64_t i = 0; sum_of_squares > 0 && i < count; i++)
        row[i] /= sqrt(sum_of_squares);
}

bool cluster_rows(double *vectors, int64_t row_count, int64_t count, int64_t *clusters,
                  Error *err) {
    double *best_centers =
               memory_alloc(count * (2 * count + 1) + row_count, sizeof *best_centers, err),
           min_sum = INFINITY;
    if (!best_centers)
        return false;
    KMeans kmeans = {vectors, row_count, count, best_centers + count * count,
                     .assignments = clusters};
    kmeans.sizes = kmeans.centers + count * count, kmeans.distances = kmeans.sizes + count;
    for (int64_t row = 0; row < row_count; row++)
        scale_to_unit_length(vectors + row * count, count);
    for (int restart = 0; restart < RESTART_COUNT; restart++) {
        const double sum = run_lloyd(&kmeans, seed_centers(&kmeans));
        if (restart == 0 || sum < min_sum)
            min_sum = sum,
            memcpy(best_centers, kmeans.centers, count * count * sizeof *best_centers);
    }
    kmeans.centers = best_centers;
    assign_rows(&kmeans, 0, count);
    double *cluster_numbers = memset(kmeans.sizes, 0, count * sizeof *cluster_numbers),
           seen_count = 0;
    for (int64_t row = 0; row < row_count; row++) {
        if (cluster_numbers[clusters[row]] == 0)
            cluster_numbers[clusters[row]] = ++seen_count;
        clusters[row] = (int64_t)cluster_numbers[clusters[row]];
    }
    memory_free(best_centers);
    return true;
}

#include "io/plot/layers/overlays.h"

#include <math.h>

#include "core/base/numbers.h"
#include "io/plot/draw/markers.h"

static const Color FOREGROUND_COLOR = 0x101010;
static const double CONTOUR_WIDTH = 0.11, ARROW_WIDTH = 0.07, ARROW_LENGTH = 1.15,
                    ARROW_PITCH = 1.7; // in ems
static const double MIN_COHERENCE = 0.5;

static Point get_cell_position(Rect panel, const Heatmap *map, int64_t row, int64_t column) {
    return (Point){panel.x +
                       (double)column * (panel.width - 1) / (double)max64(1, map->column_count - 1),
                   panel.y + map->row_positions[row] * (panel.height - 1)};
}

// Marching squares: a segment joins the points where the edges of a cell cross the level.
void contour_draw(FigureLayout *layout, Rect panel, const Heatmap *map, const double *levels) {
    const StrokeStyle stroke = {fmax(1, CONTOUR_WIDTH * layout->em), FOREGROUND_COLOR, panel};
    for (int64_t cell = 0; cell < (map->row_count - 1) * (map->column_count - 1); cell++) {
        double excess[4];
        Point corners[4], crossings[4];
        for (int i = 0; i < 4; i++) {
            const int64_t row = cell / (map->column_count - 1) + i / 2,
                          column = cell % (map->column_count - 1) + (i == 1 || i == 2);
            const double value = fabs(map->values[row * map->column_count + column]);
            excess[i] = levels[row] > 0 && value >= 0 ? value / levels[row] - 1 : -1;
            corners[i] = get_cell_position(panel, map, row, column);
        }
        int count = 0;
        for (int i = 0; i < 4; i++) {
            const int next = (i + 1) % 4;
            if ((excess[i] > 0) == (excess[next] > 0))
                continue;
            const double fraction = fmax(0, fmin(1, excess[i] / (excess[i] - excess[next])));
            crossings[count++] =
                (Point){corners[i].x + fraction * (corners[next].x - corners[i].x),
                        corners[i].y + fraction * (corners[next].y - corners[i].y)};
        }
        for (int i = 0; i + 1 < count; i += 2)
            marker_draw_line(&layout->canvas, crossings[i], crossings[i + 1], &stroke);
    }
}

void phase_arrows_draw(FigureLayout *layout, Rect panel, const Heatmap *coherence,
                       const double *phases) {
    const StrokeStyle stroke = {fmax(1, ARROW_WIDTH * layout->em), FOREGROUND_COLOR, panel};
    const double pitch = ARROW_PITCH * layout->em, half_length = ARROW_LENGTH * layout->em / 2;
    const int64_t x_count =
        max64(1, min64(coherence->column_count, (int64_t)(panel.width / pitch)));
    const int64_t y_count = max64(1, min64(coherence->row_count, (int64_t)(panel.height / pitch)));
    for (int64_t i = 0; i < x_count * y_count; i++) {
        const int64_t row = (2 * (i / x_count) + 1) * coherence->row_count / (2 * y_count);
        const int64_t column = (2 * (i % x_count) + 1) * coherence->column_count / (2 * x_count);
        const double phase = phases[row * coherence->column_count + column];
        if (!(coherence->values[row * coherence->column_count + column] >= MIN_COHERENCE) ||
            !isfinite(phase))
            continue;
        const Point center = get_cell_position(panel, coherence, row, column);
        const double dx = half_length * cos(phase), dy = half_length * sin(phase);
        marker_draw_arrow(&layout->canvas, (Point){center.x - dx, center.y + dy},
                          (Point){center.x + dx, center.y - dy}, &stroke);
    }
}

#include "io/fits/beam.h"

#include <math.h>
#include <string.h>

#include "core/data/source/source_blur.h"
#include "io/fits/cards.h"

static constexpr double radians_per_degree = M_PI / 180;

// In degrees. The angle of the major axis runs from north through east.
typedef struct {
    double major, minor, angle;
} Beam;

static bool has_celestial_plane(const json_t *cards) {
    const CardText longitude = cards_get_text(cards, "CTYPE", 1);
    const CardText unit = cards_get_text(cards, "CUNIT", 1);
    const bool is_longitude = strncmp(longitude.text, "RA--", strlen("RA--")) == 0 ||
                              strstr(longitude.text, "LON-") != nullptr;
    return is_longitude && (!unit.text[0] || strncasecmp(unit.text, "deg", strlen("deg")) == 0);
}

// Fills `matrix` with the degrees east and north (rows) of a step along x and y (columns).
static void get_pixel_matrix(const json_t *cards, double matrix[2][2]) {
    const bool has_cd = cards_find(cards, "CD1_", 1) || cards_find(cards, "CD1_", 2);
    const bool has_pc = cards_find(cards, "PC1_", 1) || cards_find(cards, "PC1_", 2) ||
                        cards_find(cards, "PC2_", 1) || cards_find(cards, "PC2_", 2);
    const double angle = cards_get_number(cards, "CROTA", 2, 0) * radians_per_degree;
    const double rotation[2][2] = {{cos(angle), -sin(angle)}, {sin(angle), cos(angle)}};
    for (int row = 0; row < 2; row++) {
        for (int column = 0; column < 2; column++) {
            double *element = &matrix[row][column];
            if (has_pc)
                *element =
                    cards_get_number(cards, "CDELT", row + 1, 1) *
                    cards_get_number(cards, row ? "PC2_" : "PC1_", column + 1, row == column);
            else if (has_cd)
                *element = cards_get_number(cards, row ? "CD2_" : "CD1_", column + 1, 0);
            else
                *element = rotation[row][column] * cards_get_number(cards, "CDELT", column + 1, 1);
        }
    }
}

// The covariance matrices of Gaussians add under convolution. These are scaled to squared widths.
static Beam convolve_beam(Beam beam, SourceBlur blur, const json_t *cards) {
    const double width_squared_per_variance = 8 * M_LN2;
    double matrix[2][2];
    get_pixel_matrix(cards, matrix);
    const double sine = sin(beam.angle * radians_per_degree);
    const double cosine = cos(beam.angle * radians_per_degree);
    const struct {
        double east, north, weight;
    } terms[] = {{sine, cosine, beam.major * beam.major},
                 {cosine, -sine, beam.minor * beam.minor},
                 {matrix[0][0], matrix[1][0], width_squared_per_variance * blur.x_variance},
                 {matrix[0][1], matrix[1][1], width_squared_per_variance * blur.y_variance}};
    double east = 0;
    double north = 0;
    double cross = 0;
    for (size_t i = 0; i < sizeof terms / sizeof *terms; i++) {
        east += terms[i].weight * terms[i].east * terms[i].east;
        north += terms[i].weight * terms[i].north * terms[i].north;
        cross += terms[i].weight * terms[i].east * terms[i].north;
    }
    const double difference = hypot(north - east, 2 * cross);
    return (Beam){.major = sqrt((north + east + difference) / 2),
                  .minor = sqrt((north + east - difference) / 2),
                  .angle = atan2(2 * cross, north - east) / 2 / radians_per_degree};
}

// AIPS records the beam in a HISTORY card, which readers use when the keywords are absent.
static bool is_beam_card(const char *card) {
    if (card_has_keyword(card, "HISTORY"))
        return strstr(card, "BMAJ") != nullptr;
    return is_word_in_list(card_get_keyword(card).text, "BMAJ BMIN BPA");
}

static void remove_beam_cards(json_t *cards, json_t *removed) {
    for (size_t i = 0; i < json_array_size(cards);) {
        const char *card = cards_get(cards, i);
        if (!is_beam_card(card)) {
            i++;
            continue;
        }
        const CardText keyword = card_get_keyword(card);
        if (removed)
            json_object_set_new(removed, keyword.text[0] == 'B' ? keyword.text : "BMAJ",
                                json_true());
        cards_remove(cards, i);
    }
}

// A unit-sum kernel leaves the values in units of the source's beam, so a wider beam would give the
// wrong flux.
static bool is_unit_per_beam(const json_t *cards) {
    return strcasestr(cards_get_text(cards, "BUNIT", 0).text, "beam") != nullptr;
}

void beam_update(json_t *cards, const FitsGrid *grid, const Dataset *dataset, json_t *removed) {
    const SourceBlur blur = dataset_get_source_blur(dataset);
    bool is_unknown = blur.is_unknown;
    for (int number = 1; number <= 2; number++)
        is_unknown |= grid->axes[number].axis && fabs(grid->axes[number].sampling.stride) != 1;
    if (!is_unknown && blur.x_variance == 0 && blur.y_variance == 0)
        return;
    Beam beam = {.major = cards_get_number(cards, "BMAJ", 0, 0),
                 .angle = cards_get_number(cards, "BPA", 0, 0)};
    beam.minor = cards_get_number(cards, "BMIN", 0, beam.major);
    if (is_unknown || beam.major <= 0 || !has_celestial_plane(cards) || is_unit_per_beam(cards)) {
        remove_beam_cards(cards, removed);
        return;
    }
    beam = convolve_beam(beam, blur, cards);
    remove_beam_cards(cards, nullptr);
    cards_append_number(cards, "BMAJ", 0, beam.major);
    cards_append_number(cards, "BMIN", 0, beam.minor);
    cards_append_number(cards, "BPA", 0, beam.angle);
}

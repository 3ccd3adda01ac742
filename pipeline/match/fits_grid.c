// Reads grids from the primary WCS of retained FITS headers.
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "io/fits/cards.h"
#include "io/fits/wcs.h"
#include "pipeline/match/grid.h"

static const double RADIANS_PER_DEGREE = M_PI / 180;
// The largest distance, in pixels, between two positions that count as one.
static const double POSITION_TOLERANCE = 0.02;

static const json_t *get_cards(const Dataset *dataset) {
    return json_object_get(dataset->source.header, "fits");
}

// Returns CTYPE without its distortion suffix: "RA---TAN" for "RA---TAN-SIP", and "" for a pixel
// axis.
static CardText get_type(const json_t *cards, int number) {
    CardText type = cards_get_text(cards, "CTYPE", number);
    type.text[is_word_in_list(type.text, "PIXEL pixel") ? 0 : strlen("RA---TAN")] = '\0';
    return type;
}

static bool is_celestial(const json_t *cards, int number) {
    const CardText type = get_type(cards, number);
    return strlen(type.text) == strlen("RA---TAN") &&
           (strncmp(type.text, "RA--", 4) == 0 || strncmp(type.text, "DEC-", 4) == 0 ||
            strncmp(type.text + 1, "LON", 3) == 0 || strncmp(type.text + 1, "LAT", 3) == 0);
}

// Returns NaN if the element is absent.
static double find_element(const json_t *cards, const char *stem, int row, int column) {
    for (size_t i = 0; i < json_array_size(cards); i++) {
        const IndexedKeyword keyword = card_parse_keyword(cards_get(cards, i));
        if (strcmp(keyword.stem, stem) == 0 && keyword.first == row && keyword.second == column &&
            !keyword.alternate[0])
            return card_get_number(cards_get(cards, i));
    }
    return NAN;
}

// Returns the change in world axis `row` per pixel of axis `column`, from PC, or else CD, or else
// CROTA2.
static double get_gain(const json_t *cards, int row, int column) {
    const int first = row <= 2 ? 1 : row;
    const int last = row <= 2 ? 2 : row;
    bool has_pc = false;
    bool has_cd = false;
    for (int i = first; i <= last; i++)
        for (int j = first; j <= last; j++) {
            has_pc |= !isnan(find_element(cards, "PC", i, j));
            has_cd |= !isnan(find_element(cards, "CD", i, j));
        }
    if (has_pc) {
        const double element = find_element(cards, "PC", row, column);
        return cards_get_number(cards, "CDELT", row, 1) *
               (isnan(element) ? row == column : element);
    }
    if (has_cd) {
        const double element = find_element(cards, "CD", row, column);
        return isnan(element) ? 0 : element;
    }
    const double angle = row <= 2 ? cards_get_number(cards, "CROTA", 2, 0) * RADIANS_PER_DEGREE : 0;
    const double step = cards_get_number(cards, "CDELT", column, 1);
    return step * (row == column ? cos(angle) : (row - column) * sin(angle));
}

static bool read_grid(const Dataset *dataset, PlaneGrid *grid) {
    const json_t *cards = get_cards(dataset);
    if (!cards)
        return false;
    const FitsGrid mapping = fits_map_grid(cards, dataset);
    *grid = (PlaneGrid){};
    for (int number = 1; number <= 2; number++) {
        const FitsAxis *mapped = &mapping.axes[number];
        if (!mapped->axis || mapped->is_stale || (int)mapped->axis->role != ROLE_X + 1 - number)
            return false;
        if (!get_type(cards, number).text[0] && !mapped->axis->unit[0])
            return false;
        const double first =
            mapped->sampling.first + 1 - cards_get_number(cards, "CRPIX", number, 0);
        for (int row = 0; row < 2; row++) {
            const double gain = get_gain(cards, row + 1, number);
            grid->steps[number - 1][row] = gain * mapped->sampling.stride;
            grid->origin[row] += gain * first;
        }
    }
    return true;
}

// Moves a linear grid from its reference point to the world origin, in the units of `reference`.
static bool convert_linear_grid(const json_t *cards, const json_t *reference, PlaneGrid *grid,
                                GridPair *pair) {
    for (int row = 0; row < 2; row++) {
        const CardText unit = cards_get_text(cards, "CUNIT", row + 1);
        const CardText reference_unit = cards_get_text(reference, "CUNIT", row + 1);
        const bool differs =
            unit.text[0] && reference_unit.text[0] && strcmp(unit.text, reference_unit.text) != 0;
        const double ratio = differs ? unit_get_ratio(unit.text, reference_unit.text) : 1;
        if (ratio == 0) {
            snprintf(pair->difference, sizeof pair->difference, "CUNIT%d is '%s' and '%s'", row + 1,
                     reference_unit.text, unit.text);
            return false;
        }
        grid->origin[row] =
            (grid->origin[row] + cards_get_number(cards, "CRVAL", row + 1, 0)) * ratio;
        grid->steps[0][row] *= ratio;
        grid->steps[1][row] *= ratio;
    }
    return true;
}

// Maps a point, in degrees, from the gnomonic plane of `from` to that of `to`.
static void reproject_point(const json_t *from, const json_t *to, double point[2]) {
    const double from_latitude = cards_get_number(from, "CRVAL", 2, 0) * RADIANS_PER_DEGREE;
    const double to_latitude = cards_get_number(to, "CRVAL", 2, 0) * RADIANS_PER_DEGREE;
    const double longitude =
        (cards_get_number(from, "CRVAL", 1, 0) - cards_get_number(to, "CRVAL", 1, 0)) *
        RADIANS_PER_DEGREE;
    const double east = point[0] * RADIANS_PER_DEGREE;
    const double north = point[1] * RADIANS_PER_DEGREE;
    const double equatorial = cos(from_latitude) - north * sin(from_latitude);
    const double polar = sin(from_latitude) + north * cos(from_latitude);
    const double meridional = equatorial * cos(longitude) - east * sin(longitude);
    const double scale =
        (meridional * cos(to_latitude) + polar * sin(to_latitude)) * RADIANS_PER_DEGREE;
    point[0] = (equatorial * sin(longitude) + east * cos(longitude)) / scale;
    point[1] = (polar * cos(to_latitude) - meridional * sin(to_latitude)) / scale;
}

// Fits the grid to three corners of the image, in the gnomonic plane of `reference`.
static void reproject_grid(const Dataset *dataset, const json_t *reference, PlaneGrid *grid) {
    const Array *array = dataset_get_main(dataset);
    PlaneGrid fitted = *grid;
    reproject_point(get_cards(dataset), reference, fitted.origin);
    for (int i = 0; i < 2; i++) {
        const double size = (double)array->shape.size[axes_find(&array->axes, (Role)(ROLE_X - i))];
        double corner[] = {grid->origin[0] + size * grid->steps[i][0],
                           grid->origin[1] + size * grid->steps[i][1]};
        reproject_point(get_cards(dataset), reference, corner);
        for (int row = 0; row < 2; row++)
            fitted.steps[i][row] = (corner[row] - fitted.origin[row]) / size;
    }
    *grid = fitted;
}

static bool find_number_difference(const json_t *reference, const json_t *other,
                                   const char *keyword, double default_value, double tolerance,
                                   GridPair *pair) {
    const double value = cards_get_number(reference, keyword, 0, default_value);
    const double other_value = cards_get_number(other, keyword, 0, default_value);
    if (!(fabs(value - other_value) > tolerance))
        return false;
    snprintf(pair->difference, sizeof pair->difference, "%s is %.12g and %.12g", keyword, value,
             other_value);
    return true;
}

// Compares the SIP coefficients and the PV parameters that `cards`, one of the two, declares.
static bool find_distortion_difference(const json_t *cards, const json_t *reference,
                                       const json_t *other, GridPair *pair) {
    for (size_t i = 0; i < json_array_size(cards); i++) {
        const char *card = cards_get(cards, i);
        const IndexedKeyword keyword = card_parse_keyword(card);
        const bool is_sip =
            card[0] && card[1] == '_' && wcs_parse_sip_term(card, &(int){0}, (int[2]){});
        if (!is_sip && (strcmp(keyword.stem, "PV") != 0 || keyword.alternate[0]))
            continue;
        if (find_number_difference(reference, other, card_get_keyword(card).text, 0,
                                   1e-6 * fabs(card_get_number(card)), pair))
            return true;
    }
    return false;
}

static bool find_projection_difference(const json_t *reference, const json_t *other,
                                       GridPair *pair) {
    for (int number = 1; number <= 2; number++) {
        const CardText type = get_type(reference, number);
        const CardText other_type = get_type(other, number);
        if (strcmp(type.text, other_type.text) == 0)
            continue;
        snprintf(pair->difference, sizeof pair->difference, "CTYPE%d is '%s' and '%s'", number,
                 type.text, other_type.text);
        return true;
    }
    return find_number_difference(reference, other, "EQUINOX", NAN, 0.01, pair) ||
           find_number_difference(reference, other, "LONPOLE", NAN, 1e-3, pair);
}

static bool relate_sky_grids(const Dataset *reference_dataset, const Dataset *other_dataset,
                             bool ignores_distortion, GridPair *pair) {
    const json_t *reference = get_cards(reference_dataset);
    const json_t *other = get_cards(other_dataset);
    if (find_projection_difference(reference, other, pair))
        return false;
    if (!ignores_distortion && (find_distortion_difference(reference, reference, other, pair) ||
                                find_distortion_difference(other, reference, other, pair)))
        return false;
    const CardText type = get_type(reference, 1);
    const bool is_longitude_first = type.text[0] == 'R' || strncmp(type.text + 1, "LON", 3) == 0;
    if (is_longitude_first && is_word_in_list(type.text + strlen("RA---"), "TAN TPV")) {
        reproject_grid(other_dataset, reference, &pair->other);
        return true;
    }
    const double *step = pair->reference.steps[0];
    const double tolerance = POSITION_TOLERANCE * hypot(step[0], step[1]);
    return !find_number_difference(reference, other, "CRVAL1", 0, tolerance, pair) &&
           !find_number_difference(reference, other, "CRVAL2", 0, tolerance, pair);
}

GridRelation fits_relate_grids(const Dataset *reference, const Dataset *other,
                               bool ignores_distortion, GridPair *pair) {
    if (!read_grid(reference, &pair->reference) || !read_grid(other, &pair->other))
        return GRIDS_UNDECLARED;
    const json_t *cards = get_cards(reference);
    // A flat field in detector coordinates applies to any image of the sky.
    if (is_celestial(cards, 1) != is_celestial(get_cards(other), 1))
        return GRIDS_UNDECLARED;
    bool is_comparable = false;
    if (is_celestial(cards, 1) && is_celestial(cards, 2))
        is_comparable = relate_sky_grids(reference, other, ignores_distortion, pair);
    else
        is_comparable = convert_linear_grid(cards, cards, &pair->reference, pair) &&
                        convert_linear_grid(get_cards(other), cards, &pair->other, pair);
    return is_comparable ? GRIDS_COMPARABLE : GRIDS_INCOMPATIBLE;
}

bool fits_get_world_axis(const Dataset *dataset, int number, FitsWorldAxis *axis) {
    const json_t *cards = get_cards(dataset);
    if (!cards || (number <= 2 && read_grid(dataset, &(PlaneGrid){})))
        return false;
    if (!get_type(cards, number).text[0] && !cards_find(cards, "CRVAL", number))
        return false;
    const FitsAxis mapped = fits_map_grid(cards, dataset).axes[number];
    if (!mapped.axis || mapped.is_stale || mapped.size < 2 || mapped.axis->role == ROLE_TIME)
        return false;
    const double gain = get_gain(cards, number, number);
    const double first = mapped.sampling.first + 1 - cards_get_number(cards, "CRPIX", number, 0);
    *axis =
        (FitsWorldAxis){.array_axis = (int)(mapped.axis - dataset_get_main(dataset)->axes.items),
                        .start = cards_get_number(cards, "CRVAL", number, 0) + gain * first,
                        .step = gain * mapped.sampling.stride};
    snprintf(axis->type, sizeof axis->type, "%.8s in '%.70s'", get_type(cards, number).text,
             cards_get_text(cards, "CUNIT", number).text);
    // An axis with a unit has these coordinates already.
    return !mapped.axis->unit[0] && isnormal(axis->step);
}

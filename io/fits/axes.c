#include "io/fits/axes.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#include "core/data/dataset/auxiliary_arrays.h"
#include "core/data/source/redeclared.h"
#include "core/data/source/transposed.h"
#include "io/fits/cards.h"

bool fits_is_channel_axis(const json_t *cards, int number) {
    return number > 2 &&
           is_word_in_list(cards_get_text(cards, "CTYPE", number).text, "RGB CHANNEL");
}

static bool is_celestial_axis(const json_t *cards, int number) {
    const CardText type = cards_get_text(cards, "CTYPE", number);
    const char *text = type.text;
    return is_word_in_list(text, "RA DEC GLON GLAT") || strncmp(text, "RA--", 4) == 0 ||
           strncmp(text, "DEC-", 4) == 0 || strstr(text, "LON-") || strstr(text, "LAT-") ||
           strstr(text, "LN-") || strstr(text, "LT-");
}

// Whether the axis is one of frequency, wavelength, velocity, polarization or the like.
static bool is_nonspatial_axis(const json_t *cards, int number) {
    CardText type = cards_get_text(cards, "CTYPE", number);
    // Four letters name the type, both in VELO-LSR and in the older VELOCITY.
    type.text[4] = '\0';
    for (char *letter = type.text; *letter; letter++)
        *letter = (char)toupper((unsigned char)*letter);
    const CardText unit = cards_get_text(cards, "CUNIT", number);
    return is_word_in_list(type.text, "FREQ ENER WAVN VRAD WAVE VOPT ZOPT AWAV VELO BETA FELO VLSR "
                                      "VHEL LAMB SPEC STOK COMP FDEP FARA PHAS BAND") ||
           unit_get_dimension(unit.text) == unit_get_dimension("Hz") ||
           is_word_in_list(unit.text, "m/s km/s M/S KM/S eV keV MeV GeV");
}

// Whether a cube stores its spectra contiguously, with the image plane in axes 2 and 3.
static bool is_spectral_axis_first(const json_t *cards, int ndim) {
    return ndim > 2 && is_nonspatial_axis(cards, 1) && is_celestial_axis(cards, 2) &&
           is_celestial_axis(cards, 3);
}

static Role get_space_role(const json_t *cards, int number, int ndim) {
    static const Role default_roles[] = {ROLE_X, ROLE_Y, ROLE_Z};
    static const Role rotated_roles[] = {ROLE_Z, ROLE_X, ROLE_Y};
    return (is_spectral_axis_first(cards, ndim) ? rotated_roles : default_roles)[number - 1];
}

// Returns the world coordinate increment per pixel of axis `number`; 0 if the header has none, or
// if its matrix couples the axis to another.
static double get_world_step(const json_t *cards, int number) {
    double pc_element = NAN;
    double cd_element = NAN;
    for (size_t i = 0; i < json_array_size(cards); i++) {
        const char *card = cards_get(cards, i);
        const IndexedKeyword keyword = card_parse_keyword(card);
        if (!is_word_in_list(keyword.stem, "PC CD") || keyword.alternate[0] ||
            (keyword.first != number && keyword.second != number))
            continue;
        if (keyword.first != keyword.second) {
            if (card_get_number(card) != 0)
                return 0;
        } else if (keyword.stem[0] == 'P') {
            pc_element = card_get_number(card);
        } else {
            cd_element = card_get_number(card);
        }
    }
    if (!isnan(pc_element))
        return pc_element * cards_get_number(cards, "CDELT", number, 1);
    return isnan(cd_element) ? cards_get_number(cards, "CDELT", number, 0) : cd_element;
}

// Only a linear time or length axis gets coordinates. Other axes are indexed in pixels.
static Axis get_axis(const json_t *cards, int number, int ndim) {
    if (fits_is_channel_axis(cards, number))
        return (Axis){.role = ROLE_CHANNEL};
    const CardText unit = cards_get_text(cards, "CUNIT", number);
    const Dimension dimension = unit_get_dimension(unit.text);
    Axis axis = {};
    const bool is_frame_axis =
        number > 2 &&
        is_word_in_list(cards_get_text(cards, "CTYPE", number).text, "TIME UTC TAI TT TDB");
    if (dimension == DIMENSION_TIME || is_frame_axis)
        axis.role = ROLE_TIME;
    else if (ndim > 1 && number <= 3)
        axis.role = get_space_role(cards, number, ndim);
    const double step = get_world_step(cards, number);
    const double start = cards_get_number(cards, "CRVAL", number, 0) +
                         (1 - cards_get_number(cards, "CRPIX", number, 0)) * step;
    const bool is_linear = strlen(cards_get_text(cards, "CTYPE", number).text) < sizeof "WAVE-";
    const bool has_unit =
        dimension == DIMENSION_TIME || (dimension == DIMENSION_LENGTH && ndim > 1);
    if (is_linear && has_unit && step > 1e-30 && step < 1e30 && isfinite(start)) {
        axis.step = step;
        axis.start = start;
        unit_set(axis.unit, unit_get_symbol(unit.text));
    }
    return axis;
}

Axes fits_get_axes(const json_t *cards, int ndim) {
    Axes axes = {.ndim = ndim};
    for (int index = 0; index < ndim; index++)
        axes.items[index] = get_axis(cards, ndim - index, ndim);
    if (axes_get_from_end(&axes, 0)->role == ROLE_TIME)
        return make_signal_axes(ndim, axes.items[ndim - 1]);
    return axes;
}

void fits_mark_planes_as_batch(const json_t *cards, Array *array, Dataset *dataset) {
    const int index = axes_find(&array->axes, ROLE_Z);
    const int number = array->shape.ndim - index;
    // A single plane on axis 3 is already treated as an image.
    if (index < 0 || (number == 3 && array->shape.size[index] == 1))
        return;
    const bool is_sky_plane = is_celestial_axis(cards, 1) && is_celestial_axis(cards, 2);
    if (!is_sky_plane && !is_nonspatial_axis(cards, number))
        return;
    Axis *axis = &array->axes.items[index];
    axis->role = ROLE_NONE;
    axis->dimension = dataset_adopt_json(dataset, json_pack("{ss}", "name", role_names[ROLE_Z]));
}

// Returns whether `sampling` validly maps `axis` onto `source`.
static bool is_traceable(const Axis *axis, const Axis *source, Sampling sampling) {
    if (axis->positions != COORDINATES_UNIFORM)
        return false;
    if (role_get_family(axis->role) == FAMILY_SPACE &&
        role_get_family(source->role) == FAMILY_SPACE && axis->role != source->role)
        return false;
    if ((axis->unit[0] || source->unit[0]) && unit_get_ratio(axis->unit, source->unit) == 0)
        return false;
    return isfinite(sampling.first) && isfinite(sampling.stride) && sampling.stride != 0;
}

static void map_axis(FitsAxis *mapped, const Dataset *dataset, const Axis *axis, const Axis *source,
                     double source_size) {
    // A cut does not record its position along a batch axis.
    if (role_get_family(axis->role) == FAMILY_BATCH) {
        mapped->is_stale = axis->labels || (double)mapped->size != source_size;
        return;
    }
    const Axis header_axis = dataset_get_header_axis(dataset, axis);
    const Sampling sampling = axis_get_sampling(&header_axis, source);
    // Elements that --channel picked have labels, and no common stride.
    mapped->is_stale = axis->labels || !is_traceable(&header_axis, source, sampling);
    if (!mapped->is_stale)
        mapped->sampling = sampling;
}

static int count_axes_with_role(const Axes *axes, Role role) {
    int count = 0;
    for (int index = 0; index < axes->ndim; index++)
        count += axes->items[index].role == role;
    return count;
}

FitsGrid fits_map_grid(const json_t *cards, const Dataset *dataset) {
    const Array *array = dataset_get_main(dataset);
    const int source_ndim = (int)fmax(0, fmin(cards_get_number(cards, "NAXIS", 0, 0), MAX_DIMS));
    const Axes source_axes = fits_get_axes(cards, source_ndim);
    FitsGrid grid = {};
    int remaining_count = array->shape.ndim;
    for (int number = 1; number <= MAX_FITS_AXES; number++) {
        FitsAxis *mapped = &grid.axes[number];
        *mapped = (FitsAxis){.size = 1, .sampling = {0, 1}};
        const bool is_in_source = number <= source_ndim;
        const Axis *source = axes_get_from_end(&source_axes, number - 1);
        const double source_size = cards_get_number(cards, "NAXIS", number, 1);
        Axis dropped;
        if (is_in_source && dataset_get_dropped_axis(dataset, source->role, &dropped)) {
            // Removed axes are recorded by role, which identifies one only if it is unique.
            if (count_axes_with_role(&source_axes, source->role) == 1) {
                map_axis(mapped, dataset, &dropped, source, source_size);
                continue;
            }
            mapped->is_stale = true;
        }
        if (remaining_count == 0) {
            mapped->is_stale |= is_in_source && source_size > 1;
            continue;
        }
        // The WCS may describe more axes than the source has. A new axis must not reuse their
        // numbers.
        if (!is_in_source && number <= MAX_DIMS && cards_find(cards, "CTYPE", number))
            continue;
        remaining_count--;
        grid.naxis = number;
        mapped->axis = &array->axes.items[remaining_count];
        mapped->size = array->shape.size[remaining_count];
        if (is_in_source && !mapped->is_stale)
            map_axis(mapped, dataset, mapped->axis, source, source_size);
    }
    for (int number = 1; number <= source_ndim && dataset_is_transposed(dataset); number++)
        grid.axes[number].is_stale = true;
    return grid;
}

#include "core/ops/dwt/layout.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "core/base/names.h"
#include "core/data/array/broadcast.h"

const char *const dwt_mode_names[] = {"zero",        "edge",          "symmetric", "reflect",
                                      "periodic",    "periodization", "smooth",    "antisymmetric",
                                      "antireflect", "constant",      nullptr};

static const char *const kind_names[] = {"decimated", "stationary", "starlet", "packets", nullptr};

static bool is_undecimated(const DwtLayout *layout) {
    return layout->kind == DWT_STATIONARY || layout->kind == DWT_STARLET;
}

int64_t dwt_get_half_length(const DwtLayout *layout, int64_t length, int high) {
    if (layout->wavelet->scheme != SCHEME_FILTERS)
        return (length + !high) / 2;
    return (length + (layout->mode == MODE_PERIODIZATION ? 1 : layout->wavelet->tap_count - 1)) / 2;
}

Shape dwt_get_band_shape(const DwtLayout *layout, int level, int code) {
    Shape shape = layout->shape;
    for (int bit = 0; bit < layout->dims; bit++) {
        int64_t *length = &shape.size[shape.ndim - 1 - bit];
        *length += layout->margins[bit][0] + layout->margins[bit][1];
        for (int done = 1; done <= level && !is_undecimated(layout); done++)
            *length = dwt_get_half_length(layout, *length, done == level && code >> bit & 1);
    }
    return shape;
}

int dwt_count_band_codes(const DwtLayout *layout) {
    return layout->kind == DWT_STARLET
               ? 2
               : 1 << (layout->kind == DWT_PACKETS ? layout->levels : layout->dims);
}

bool dwt_get_next_band(const DwtLayout *layout, DwtBandId *band_id) {
    if (band_id->level == 0)
        *band_id = (DwtBandId){layout->levels, 0};
    else if (++band_id->code == dwt_count_band_codes(layout))
        *band_id = (DwtBandId){layout->kind == DWT_PACKETS ? 0 : band_id->level - 1, 1};
    return band_id->level > 0;
}

DwtBandName dwt_format_band_name(const DwtLayout *layout, int level, int code) {
    DwtBandName name = {"approx"};
    if (layout->kind == DWT_PACKETS) {
        name = (DwtBandName){"node_"};
        for (int bit = level - 1; bit >= 0; bit--)
            name.text[strlen(name.text)] = dwt_get_packet_path(code) >> bit & 1 ? 'd' : 'a';
        return name;
    }
    char letters[DWT_MAX_DIMS + 2] = "";
    for (int axis = 0; layout->dims > 1 && layout->kind != DWT_STARLET && axis < layout->dims;
         axis++) {
        letters[0] = '_';
        letters[1 + axis] = code >> (layout->dims - 1 - axis) & 1 ? 'd' : 'a';
    }
    if (code)
        snprintf(name.text, sizeof name.text, "detail%d%s", level, letters);
    return name;
}

Array *dwt_find_band(const Dataset *dataset, const DwtLayout *layout, int level, int code) {
    return dataset_find(dataset, dwt_format_band_name(layout, level, code).text);
}

// Returns the center of coefficient 0 of the low or `high` band, in input samples.
static double get_filter_center(const DwtLayout *layout, int high) {
    if (layout->wavelet->scheme != SCHEME_FILTERS)
        return high;
    const DwtFilters filters = dwt_make_filters(layout->wavelet, false);
    const double *taps = high ? filters.high : filters.low;
    double energy = 0, moment = 0;
    for (int t = 0; t < filters.tap_count; t++) {
        energy += taps[t] * taps[t];
        moment += t * taps[t] * taps[t];
    }
    const bool is_centered = layout->mode == MODE_PERIODIZATION || layout->kind == DWT_STATIONARY;
    const int origin = is_centered ? 1 - filters.tap_count / 2 : 2 - filters.tap_count;
    return origin + moment / energy;
}

double dwt_get_band_center(const DwtLayout *layout, int level, int code, int reverse_axis) {
    if (layout->kind == DWT_STARLET || layout->is_trimmed)
        return 0;
    const double half = ldexp(1, level - 1), low = get_filter_center(layout, 0),
                 high = get_filter_center(layout, 1);
    if (layout->kind != DWT_PACKETS)
        return (half - 1) * low + half * (code >> reverse_axis & 1 ? high : low) -
               (double)layout->margins[reverse_axis][0];
    double center = 0;
    for (int bit = 0; bit < level; bit++)
        center += ldexp(dwt_get_packet_path(code) >> bit & 1 ? high : low, level - 1 - bit);
    return center;
}

double dwt_get_band_step(const DwtLayout *layout, int level) {
    return is_undecimated(layout) ? 1 : ldexp(1, level);
}

int64_t dwt_get_period(const DwtLayout *layout, int reverse_axis) {
    const int64_t length = shape_get_size_from_end(&layout->shape, reverse_axis);
    return layout->mode == MODE_PERIODIC    ? length
           : layout->mode == MODE_SYMMETRIC ? 2 * length
           : layout->mode == MODE_REFLECT   ? max64(1, 2 * length - 2)
                                            : INT64_MAX;
}

// The margins cover the combined radius of all levels' filters, up to one period.
void dwt_choose_margins(DwtLayout *layout) {
    const double shift =
        fmax(fabs(get_filter_center(layout, 0)), fabs(get_filter_center(layout, 1)));
    const int64_t radius =
        (int64_t)ceil((layout->wavelet->tap_count / 2.0 + shift) * (ldexp(1, layout->levels) - 1));
    for (int reverse_axis = 0; reverse_axis < layout->dims; reverse_axis++) {
        const int64_t total_margin =
            min64(2 * radius, dwt_get_period(layout, reverse_axis) -
                                  shape_get_size_from_end(&layout->shape, reverse_axis));
        layout->margins[reverse_axis][0] = total_margin / 2,
        layout->margins[reverse_axis][1] = total_margin - total_margin / 2;
    }
}

int dwt_get_max_levels(const DwtLayout *layout) {
    int level_count = 1;
    for (int axis = layout->shape.ndim - layout->dims; axis < layout->shape.ndim; axis++)
        while (level_count < DWT_MAX_LEVELS && (int64_t)1 << level_count < layout->shape.size[axis])
            level_count++;
    return level_count;
}

json_t *dwt_layout_describe(const DwtLayout *layout) {
    json_t *shape = json_array();
    for (int axis = 0; axis < layout->shape.ndim; axis++)
        json_array_append_new(shape, json_integer(layout->shape.size[axis]));
    json_t *margins = layout->kind == DWT_STATIONARY ? json_array() : nullptr;
    for (int reverse_axis = layout->dims - 1; margins && reverse_axis >= 0; reverse_axis--)
        json_array_append_new(margins,
                              json_pack("[II]", (json_int_t)layout->margins[reverse_axis][0],
                                        (json_int_t)layout->margins[reverse_axis][1]));
    return json_pack("{s:s, s:s, s:i, s:i, s:o, s:s, s:s*, s:o*}", "wavelet", layout->wavelet->name,
                     "boundary", dwt_mode_names[layout->mode], "levels", layout->levels, "dims",
                     layout->dims, "shape", shape, "dtype", dtype_names[layout->dtype], "kind",
                     layout->kind ? kind_names[layout->kind] : nullptr, "margins", margins);
}

static bool read_shape(const json_t *sizes, Shape *shape) {
    shape->ndim = (int)min64((int64_t)json_array_size(sizes), MAX_DIMS);
    for (int axis = 0; axis < shape->ndim; axis++)
        shape->size[axis] = json_integer_value(json_array_get(sizes, axis));
    const int64_t count = shape_get_element_count(shape);
    return json_array_size(sizes) <= MAX_DIMS && count > 0 && count < INT64_MAX / 2;
}

static bool read_margins(const json_t *margins, DwtLayout *layout) {
    layout->is_trimmed = json_is_null(margins);
    for (int reverse_axis = 0; !layout->is_trimmed && reverse_axis < layout->dims; reverse_axis++) {
        json_int_t before = 0, after = 0;
        if (json_unpack(json_array_get(margins, layout->dims - 1 - reverse_axis), "[II]", &before,
                        &after) ||
            min64(before, after) < 0 || max64(before, after) > (int64_t)1 << 50)
            return false;
        layout->margins[reverse_axis][0] = before, layout->margins[reverse_axis][1] = after;
    }
    return true;
}

static bool read_kind(const json_t *transform, DwtLayout *layout) {
    const char *name = json_string_value(json_object_get(transform, "kind"));
    const int kind = name ? name_list_find(kind_names, name) : DWT_DECIMATED;
    layout->kind = kind;
    if (kind < 0 || (kind == DWT_STARLET) != (layout->wavelet == &dwt_starlet) ||
        (kind != DWT_DECIMATED && layout->wavelet->scheme != SCHEME_FILTERS))
        return false;
    if (kind == DWT_PACKETS)
        return layout->dims == 1 && layout->levels <= DWT_MAX_PACKET_LEVELS;
    return kind != DWT_STATIONARY || read_margins(json_object_get(transform, "margins"), layout);
}

bool dwt_layout_read_description(json_t *transform, DwtLayout *layout, Error *err) {
    const char *wavelet = nullptr, *boundary = nullptr, *dtype = nullptr, *invalid_key = nullptr;
    json_t *shape = nullptr;
    json_error_t json_error;
    *layout = (DwtLayout){};
    if (json_unpack_ex(transform, &json_error, 0, "{s:s, s:s, s:i, s:i, s:o, s:s}", "wavelet",
                       &wavelet, "boundary", &boundary, "levels", &layout->levels, "dims",
                       &layout->dims, "shape", &shape, "dtype", &dtype))
        return fail(err, "the description of the transform is damaged: %s", json_error.text);
    const int mode = name_list_find(dwt_mode_names, boundary),
              type = name_list_find(dtype_names, dtype);
    layout->wavelet = dwt_find_wavelet(wavelet);
    if (mode >= 0)
        layout->mode = mode == MODE_CONSTANT ? MODE_EDGE : (DwtMode)mode;
    if (type >= 0)
        layout->dtype = type;
    if (!layout->wavelet)
        invalid_key = "wavelet";
    else if (mode < 0 || (layout->wavelet->scheme != SCHEME_FILTERS && mode != MODE_REFLECT))
        invalid_key = "boundary";
    else if (type < 0 || dtype_is_complex(type))
        invalid_key = "dtype";
    else if (!read_shape(shape, &layout->shape))
        invalid_key = "shape";
    else if (layout->dims < 1 || layout->dims > min64(DWT_MAX_DIMS, layout->shape.ndim))
        invalid_key = "dims";
    else if (layout->levels < 1 || layout->levels > dwt_get_max_levels(layout))
        invalid_key = "levels";
    else if (!read_kind(transform, layout))
        invalid_key = "kind";
    return !invalid_key ||
           fail(err, "the description of the transform has an impossible '%s'", invalid_key);
}

static bool check_band(const Dataset *dataset, const DwtLayout *layout, int level, int code,
                       Error *err) {
    const Array *band = dwt_find_band(dataset, layout, level, code);
    const Shape shape = dwt_get_band_shape(layout, level, code);
    if (!band)
        return fail(err, "the array '%s' is missing",
                    dwt_format_band_name(layout, level, code).text);
    if (!shape_equal(&band->shape, &shape))
        return fail(err, "'%s' has the shape %s, and should have %s", band->name,
                    format_shape(&band->shape).text, format_shape(&shape).text);
    return !dtype_is_complex(band->dtype) ||
           fail(err, "'%s' is %s, and should be real", band->name, dtype_names[band->dtype]);
}

bool dwt_layout_read(const Dataset *dataset, DwtLayout *layout, Error *err) {
    if (!dataset->transform)
        return fail(err,
                    "not the coefficients of a dwt; make them with gsig dwt INPUT -o FILE.npz");
    if (strcmp(dataset_get_transform_name(dataset), "dwt") != 0)
        return fail(err, "holds the result of %s, not of dwt", dataset_get_transform_name(dataset));
    if (!dwt_layout_read_description(dataset->transform, layout, err))
        return false;
    for (DwtBandId band_id = {}; dwt_get_next_band(layout, &band_id);)
        if (!check_band(dataset, layout, band_id.level, band_id.code, err))
            return false;
    return true;
}

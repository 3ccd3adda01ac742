// The cut stage: selects parts of a dataset. The data stay on their device.
#pragma once

#include "core/context.h"
#include "core/data/axes/coordinates.h"

enum { MAX_SELECTOR_COUNT = 16 };

// A selection along one axis. Unless `is_numeric`, `interval.text` holds labels.
typedef struct {
    AxisName axis;
    Interval interval;
    bool is_numeric;
    IndexRange index_range; // overrides `interval` if its count is not 0
} AxisSelector;

typedef struct {
    AxisSelector selectors[MAX_SELECTOR_COUNT];
    int count;
} AxisSelectorList;

// Selects `count` elements from the zero-based index `first`, on an axis of any role.
AxisSelector make_index_selector(const Axes *axes, int axis, int64_t first, int64_t count);

bool cut_dataset(const AxisSelectorList *list, Dataset *dataset, Error *err);

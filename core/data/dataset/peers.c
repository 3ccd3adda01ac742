#include "core/data/dataset/peers.h"

#include "core/data/dataset/auxiliary_arrays.h"

bool array_is_peer(const Dataset *dataset, const Array *array) {
    const Array *main = dataset_get_main(dataset);
    if (array == main || dataset_has_subbands(dataset))
        return true;
    if (dataset->is_main_explicit || dataset->column_count ||
        !dataset_is_value_array(dataset, array) || array->axes.values.quantity == QUANTITY_PHASE)
        return false;
    for (int axis = 0; axis < main->shape.ndim; axis++) {
        const Role role = main->axes.items[axis].role;
        if (role == ROLE_NONE || array->axes.items[axis].role != role)
            return false;
    }
    return main->shape.ndim > 0;
}

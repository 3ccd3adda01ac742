#include "core/ops/conv/box.h"

bool conv_box_is_identity_axis(const ConvBox *box, int axis) {
    return box->taps[axis] == 1 && box->origin[axis] == 0 && box->in[axis] == box->out[axis];
}

bool conv_box_equal(const ConvBox *a, const ConvBox *b) {
    bool is_equal = a->boundary == b->boundary;
    for (int axis = 0; axis < CONV_AXES; axis++)
        is_equal &= a->in[axis] == b->in[axis] && a->out[axis] == b->out[axis] &&
                    a->taps[axis] == b->taps[axis] && a->origin[axis] == b->origin[axis];
    return is_equal;
}

ConvBox conv_box_simplify(const ConvBox *box) {
    ConvBox simplified = {{1, 1, 1, 1, 1}, {1, 1, 1, 1, 1}, {1, 1, 1, 1, 1}, {0}, box->boundary};
    int target_axis = CONV_AXES;
    for (int axis = LAST_AXIS; axis >= 0; axis--) {
        const bool is_identity = conv_box_is_identity_axis(box, axis);
        if (is_identity && box->in[axis] == 1)
            continue;
        if (!(is_identity && target_axis < CONV_AXES &&
              conv_box_is_identity_axis(&simplified, target_axis)))
            target_axis--;
        simplified.in[target_axis] *= box->in[axis];
        simplified.out[target_axis] *= box->out[axis];
        simplified.taps[target_axis] = box->taps[axis];
        simplified.origin[target_axis] = box->origin[axis];
    }
    return simplified;
}

#include "io/file/box_source.h"

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "io/file/stored_array.h"

static bool read_box(Producer *self, const Box *box, void *out, Error *err) {
    BoxSource *source = (BoxSource *)self;
    if (source->read(source, box, out, err))
        return true;
    error_add_location(err, "%s", source->input.name);
    return false;
}

// Returns the element count of one layer of chunks. Regions are multiples of it, so that no chunk
// is decoded twice.
static int64_t get_layer_size(const BoxSource *source) {
    const Shape *shape = &source->array.shape;
    int64_t layer_size = 1;
    for (int64_t axis = source->chunk.ndim - 1, stride = 1; axis >= 0;
         stride *= shape->size[axis--])
        if (source->chunk.size[axis] > 1)
            layer_size = stride * min64(source->chunk.size[axis], shape->size[axis]);
    return layer_size;
}

void box_source_free(BoxSource *source) {
    if (!source)
        return;
    source->close(source);
    input_close(&source->input);
    memory_free(source);
}

static void destroy_producer(Producer *self) {
    box_source_free((BoxSource *)self);
}

bool box_source_attach(BoxSource *source, Array *array, Error *err) {
    source->array = *array;
    source->producer = (Producer){.read_region = read_box, .destroy = destroy_producer};
    array_set_producer(array, &source->producer);
    if (array_get_byte_count(array) < 0)
        return fail(err, "is damaged: no file holds %s values", format_shape(&array->shape).text);
    source->producer.constraints.layer_size = get_layer_size(source);
    return array_get_element_count(array) == 0 || stored_is_deferred(array, (Encoding){}) ||
           array_load(array, err);
}

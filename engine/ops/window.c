#include "engine/ops/window.h"

#include <math.h>

Node *window_enter(Graph *g, Call *c, Window *window, int rank, Node *x)
{
    static const char *const formats[][3] = {{"NHWC", "NCHW", NULL}, {"NDHWC", "NCDHW", NULL}};
    require(c, x->shape.rank == rank + 2 || x->shape.rank == rank + 1, ERR_SHAPE_MISMATCH,
            "%s needs images with %d axes, or %d without a batch, not the shape %s", c->op->name,
            rank + 2, rank + 1, shape_text(c->scope, &x->shape));
    *window = (Window){.rank = rank, .unbatched = x->shape.rank == rank + 1};
    window->channels_first =
        attr_given(c, "dataFormat") && attr_choice(c, "dataFormat", formats[rank - 2]);
    x = window->unbatched ? reshape(g, x, shape_inserting(g, x->shape, 0, 1)) : x;
    return window->channels_first ? move_axis(g, x, 1, rank + 1) : x;
}

Node *window_leave(Graph *g, const Window *window, Node *y)
{
    y = window->channels_first ? move_axis(g, y, window->rank + 1, 1) : y;
    return window->unbatched ? squeeze(g, y, AXIS(0)) : y;
}

void window_attr(Call *c, const Window *window, const char *name, int *values)
{
    Ints given = attr_given(c, name) ? attr_ints_of(c, name, ANY_COUNT, 1) : (Ints){(int[]){1}, 1};
    require(c, given.count == 1 || given.count == window->rank, ERR_INVALID_ATTR,
            "%s must be one integer or %d, not %d", name, window->rank, given.count);
    for (int axis = 0; axis < window->rank; axis++)
        values[axis] = given.at[given.count == 1 ? 0 : axis];
}

/* The padding before and after a spatial axis, when it is given in numbers. */
static const int *explicit_padding(Call *c, const Window *window, int axis)
{
    if (attr(c, "pad")->kind == VALUE_NUMBER) {
        int amount = attr_ints_of(c, "pad", 1, 0).at[0];
        return scope_copy(c->scope, (int[]){amount, amount}, 2 * sizeof(int));
    }
    const int(*pairs)[2] = (const int(*)[2])attr_ints_of(c, "pad", 2 * (window->rank + 2), 0).at;
    const int *channels = pairs[window->channels_first ? 1 : window->rank + 1];
    require(c, !(pairs[0][0] | pairs[0][1] | channels[0] | channels[1]), ERR_INVALID_ATTR,
            "pad must be [0, 0] for the batch and for the channels");
    return pairs[axis + 1 + window->channels_first];
}

static double rounded(Call *c, double count)
{
    enum { FLOOR, ROUND, CEIL };
    int mode =
        attr_given(c, "dimRoundingMode")
            ? attr_choice(c, "dimRoundingMode", (const char *[]){"floor", "round", "ceil", NULL})
            : FLOOR;
    return mode == CEIL ? ceil(count) : floor(mode == ROUND ? count + 0.5 : count);
}

void window_place(Call *c, Window *window, const Shape *image)
{
    window_attr(c, window, "strides", window->stride);
    window_attr(c, window, "dilations", window->dilation);
    for (int axis = 0; axis < window->rank; axis++) {
        double length = image->dim[axis + 1], stride = window->stride[axis], before = 0, out;
        double reach = (window->size[axis] - 1.0) * window->dilation[axis] + 1;
        if (attr(c, "pad")->kind != VALUE_STRING) {
            const int *padding = explicit_padding(c, window, axis);
            before = padding[0];
            out = rounded(c, (length + padding[0] + padding[1] - reach) / stride + 1);
        } else if (attr_choice(c, "pad", (const char *[]){"valid", "same", NULL})) {
            out = ceil(length / stride);
            before = floor(fmax((out - 1) * stride + reach - length, 0) / 2);
        } else {
            out = ceil((length - reach + 1) / stride);
        }
        c->scope->at = c->path;
        require(c, window->size[axis] > 0 && out >= 0, ERR_SHAPE_MISMATCH,
                "a window that spans %.0f does not fit spatial axis %d, of size %.0f", reach, axis,
                length);
        require(c, out * stride + reach <= MAX_ELEMENTS, ERR_LIMIT_EXCEEDED,
                "the padded image would be longer than the limit of %d", MAX_ELEMENTS);
        window->before[axis] = (int)before;
        window->out[axis] = (int)out;
    }
}

void window_slide(const Window *window, IndexMap *map, int out, int within)
{
    for (int axis = 0; axis < window->rank; axis++) {
        map->step[axis + 1][out + axis] = window->stride[axis];
        map->step[axis + 1][within + axis] = window->dilation[axis];
        map->offset[axis + 1] = -window->before[axis];
    }
}

/* Functions that a model applies between its layers, such as `x / 127.5 - 1`. Keras 3 saves each as
 * a class of its own, and Keras 2 as a TFOpLambda that names a function of TensorFlow.
 *
 * To its function, an operation's arguments are its config: an object with the first name of each
 * parameter, whether the file has it in the call or in the config. */
#pragma once

#include "engine/formats/keras/layers.h"

typedef struct Operation {
    const char *names; /* classes of Keras 3, and functions of TensorFlow */
    LayerFunction *function;
    const char *parameters; /* in the order of a call */
    const char *op;         /* or activation, for a function that several rows share */
    const char *refused;    /* parameters that must be absent, false or zero */
} Operation;

/* operation_table.c. It ends with a row that has no names. */
extern const Operation OPERATIONS[];
/* NULL if it is not supported. */
const Operation *operation_named(const char *name);

/* Among arguments, cJSON's raw items stand for tensors. One of the call's has its place among the
 * node's inputs in `valueint`. A constant has its numbers in `child` and any dtype in
 * `valuestring`. A tuple is an array, a slice has "start", "stop" and "step", and an ellipsis is
 * this string. */
#define ELLIPSIS "..."

static inline bool is_call_tensor(const cJSON *argument)
{
    return cJSON_IsRaw(argument) && !argument->child;
}

/* operation_operands.c */
bool written_for_tensorflow(const LayerCall *c);
/* Of the dtype that the option names, or `fallback`. */
DType option_dtype(LayerCall *c, const char *key, DType fallback);
/* Plain numbers take the dtype of `beside` if it can hold them. That may be NULL. */
Node *operand_from(Graph *g, LayerCall *c, const cJSON *value, const Node *beside);
/* The argument of this name, which is required. */
Node *operand(Graph *g, LayerCall *c, const char *key);
/* The same for two arguments, or for all in a list, which decide each other's dtypes. */
NodeList operand_pair(Graph *g, LayerCall *c, const char *first, const char *second);
NodeList operand_list(Graph *g, LayerCall *c, const char *key);
/* The integers of an argument, in order, however they are nested. They may come from shapes, but
 * not from the data. There are none if it is absent. */
AttrValue integers_from(Graph *g, LayerCall *c, const cJSON *value);
AttrValue integers(Graph *g, LayerCall *c, const char *key);
int integer(Graph *g, LayerCall *c, const char *key, int fallback);
/* From 0, given one that may count back from `rank`. */
int axis_within(LayerCall *c, double axis, int rank);
/* The argument "axis". Without it, all axes. */
Axes operand_axes(Graph *g, LayerCall *c, const Node *x);
Node *flattened(Graph *g, Node *x);

/* operation_math.c */
LayerFunction op_constant, op_unary, op_binary, op_logical, op_true_divide, op_divide_no_nan,
    op_power, op_log2, op_log10, op_activation, op_clip, op_where, op_cast, op_filled_like,
    op_bias_add, op_add_n, op_reduce, op_spread, op_moments, op_arg_extreme, op_scan, op_norm,
    op_normalize, op_top_k, op_matmul, op_tensordot, op_dot, op_einsum, op_one_hot;

/* operation_shape.c */
LayerFunction op_shape, op_size, op_filled, op_range, op_reshape, op_ravel, op_transpose,
    op_swap_axes, op_move_axis, op_expand_dims, op_squeeze, op_broadcast, op_join, op_unstack,
    op_split, op_tile, op_repeat, op_pad, op_flip, op_roll, op_take, op_take_along_axis, op_index,
    op_slice, op_triangle, op_resize, op_depth_to_space, op_space_to_depth;

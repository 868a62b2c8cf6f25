/* An array of tensors that a model fills place by place, as TensorFlow's loops do. It exists only
 * while the model is lowered, as a record of its writes: each has some items as the rows of one
 * node, and the places that they went to. So a loop's whole trace is one write, and to stack the
 * array again gives that trace back.
 *
 * An array is immutable. A function that takes a Host gives no result if it leaves a stage pending.
 */
#pragma once

#include "engine/ops/host.h"

/* `count` places: those in `at`, or else from `first` on in strides. */
typedef struct {
    int count, first, stride;
    const Word *at;
} Places;

typedef struct TensorArray {
    DType dtype;
    Shape item_shape; /* as declared, with -1 for a free size or rank */
    int length;
    bool grows;           /* when a write lies past its end */
    bool may_lack_writes; /* so an item that seems unwritten cannot be read */
    const struct ArrayWrite *latest;

    /* While a loop's body is lowered once for all steps, an array that it carries has these. Its
     * contents differ between steps, so all that the body may do is write one item. */
    struct {
        const struct TensorArray *start;
        Node *step, *place, *item;
    } in_loop;
} TensorArray;

Value array_value(Graph *g, TensorArray array);
/* False if they differ between a loop's steps, which leaves the host stuck. Unless they say
 * otherwise, the functions below need them known. */
bool array_contents_known(Graph *g, Host *host, const TensorArray *array);
/* The elements of an integer node. */
bool places_of(Graph *g, Host *host, Node *indices, Places *places);

/* `rows` has a row for each place. */
TensorArray array_with_rows(Graph *g, TensorArray array, Places places, Node *rows);
/* The contents need not be known. */
Value array_with_item(Graph *g, Host *host, TensorArray array, Node *place, Node *item);
TensorArray array_resized(Graph *g, TensorArray array, int length);

/* An item that was never written is zeros. */
Node *array_item(Graph *g, const TensorArray *array, int place);
Node *array_stacked(Graph *g, const TensorArray *array);
/* The item at a scalar index, or those at a list of them as rows. */
Node *array_gathered(Graph *g, Host *host, const TensorArray *array, Node *indices);
/* Whether every place has been written. */
bool array_is_full(Graph *g, const TensorArray *array);
/* Whether all that was written has one shape. */
bool array_is_uniform(const TensorArray *array);

/* The cells of recurrent layers, and the loop over time that runs one. Keras's layers and ONNX's
 * ops differ in how they lay out weights and name activations, which their loaders describe here.
 */
#pragma once

#include "engine/graph/build.h"

/* A kind of cell is also its number of gates. */
enum { CELL_SIMPLE = 1, CELL_GRU = 3, CELL_LSTM = 4 };

/* What an activation is applied to. A simple cell has only a candidate, and only an LSTM a memory.
 */
typedef enum { OF_GATE, OF_CANDIDATE, OF_MEMORY } CellActivation;

typedef struct {
    Node *h, *c; /* only an LSTM has c */
} CellState;

/* Along the last axis of a kernel or a bias, each gate has `units` elements. A GRU's are its update
 * gate, its reset gate and its candidate. */
typedef struct RecurrentCell RecurrentCell;
struct RecurrentCell {
    int kind, units;
    Node *(*multiply)(Graph *g, const RecurrentCell *cell, Node *h, Node *kernel);
    Node *(*activate)(Graph *g, const RecurrentCell *cell, Node *x, CellActivation role);
    void *context; /* of those two */
    Node *kernel;  /* that h is multiplied by */
    Node *bias;    /* added to that product; may be NULL */
    struct {
        int input, forget, candidate, output;
    } places;         /* of an LSTM's gates */
    Node *peepholes;  /* through which an LSTM's gates see its memory; may be NULL */
    bool coupled;     /* an LSTM forgets as much as it admits */
    bool reset_after; /* a GRU resets the product, and not h */
};

/* The output at a step that is masked. The state always stays as it was. */
typedef enum {
    MASKED_IS_ZERO,
    MASKED_IS_STATE,
    MASKED_REPEATS, /* the output before it, or zero if there is none */
    MASKED_IS_COMPUTED,
} MaskedOutput;

typedef struct {
    /* What the input adds to the gates, as [time, batch, ..., gates * units]. It does not depend on
     * the state, so it is one product before the loop. */
    Node *fed;
    Node *mask; /* NULL, or bools with a row for each step, which broadcasts to the state */
    MaskedOutput masked;
    bool traced; /* the outputs of all steps are wanted, along a first axis, and not the last's */
} Recurrence;

/* Returns the output, and replaces the first state by the last. */
Node *recurrence_run(Graph *g, const RecurrentCell *cell, Recurrence recurrence, CellState *state);

/* What the compiler gives a device: kernels, and loops of them, to run over one block of memory. */
#pragma once

#include "engine/base/lru.h"
#include "engine/base/table.h"
#include "engine/compile/definition.h"
#include "engine/graph/routine.h"

/* All that the compiler knows about a device. A pass asks for the capability that it needs. */
typedef struct {
    int64_t tensor_bytes; /* the largest tensor */
    Language language;    /* of its kernels; only the choice of their writers depends on it */
    int bindings;         /* tensors that one kernel may read or write */
    int alignment;        /* of a tensor's offset, in bytes */
    int group_size;       /* invocations in a work group */
    int steps;            /* loop passes that make an invocation worth starting */
    int invocations;      /* that it takes to keep the device busy */
    int vector_lanes, vector_registers;

    /* Kernels are loops over single elements, which the device's compiler vectorises. Otherwise
     * each invocation takes four elements, and tensors are padded to whole vectors. */
    bool vectorises_loops;
    /* A product reads its second operand from panels, for tiles of those vectors. */
    bool packs_products;
    bool pairs_products; /* those by weights gain from trading multiplications for additions */
    bool packs_masks;    /* a mask that must wait is cheaper as bits than as its tensor */
    bool row_kernel;     /* one kernel can fold a row and then use the result along that row */
    bool texel_reads;    /* buffer textures are faster to read than storage buffers */
    bool shared_tiles;   /* products should go through shared memory */
    bool discrete;       /* each run has a fixed cost and leaves the host waiting */
    bool has_64_bits;    /* float64, int64 and uint64 */
    bool has_routines;   /* it runs those of routine.h */
    bool exact_division; /* division and square roots are correctly rounded */

    /* A wish, not a capability: kernels take their sizes as parameters, and are chosen so that
     * other sizes would have the same. */
    bool any_size;
} Target;

/* Whether a kernel can take one of many adjacent rows of this size as a tensor. */
static inline bool target_addresses_rows(const Target *target, size_t bytes)
{
    return target->vectorises_loops || bytes % (size_t)target->alignment == 0;
}

/* A native kernel may load, and then ignore, so many bytes before and after a tensor that is in the
 * program's own memory. */
enum { READ_MARGIN = 256 };

typedef struct {
    size_t offset, bytes;
} Span;

/* Moves tensors with the steps of a loop. In step t they lie further on by
 *
 *     (first + direction * t) % rows * stride        bytes, plus those of the cursor `outer`
 *
 * A program's cursors are numbered from 1, and number 0 never moves. */
typedef struct {
    size_t stride;
    int rows, first, direction, outer;
} LoopCursor;

typedef struct {
    Span span;
    int cursor;
} Place;

/* A kernel's binding number i is element i of its list. */
typedef struct {
    Place place;
    DType dtype;
    int resident; /* 0 for the program's own memory, or 1 + an index in its residents */
    bool written;
    bool wide; /* accessed as vectors of four */
} Binding;

typedef struct {
    const KernelDefinition *definition; /* or, if NULL, it makes the `call` */
    int number;                         /* of that, among the program's */
    RoutineCall call;
    Layout layout;
    const int32_t *parameters;
    int parameter_vectors;
    const Binding *bindings;
    int binding_count;
    int groups; /* work groups, or for native code items that threads may share out */

    const char *kind;
    int instructions;         /* roughly, in its routines */
    double flops, traffic;    /* of one run */
    double repeats;           /* how often it runs, at most */
    LIST(const char *) nodes; /* the origins of what it computes, if the compiler was asked */
} Kernel;

/* For a native product by a weight, the binding of that if the rows are so few that reading it
 * takes about as long as multiplying by it. Otherwise NULL. */
static inline const Binding *kernel_streamed_weight(const Kernel *kernel)
{
    enum { MANY_ROWS = 48 };
    const Layout *layout = &kernel->layout;
    if (layout->skeleton != SKELETON_PRODUCT && layout->skeleton != SKELETON_PAIRED)
        return NULL;
    const Binding *b = &kernel->bindings[layout->product.b_slot];
    return b->resident && layout->product.rows < MANY_ROWS ? b : NULL;
}

typedef struct {
    Span span;
    int input;        /* the input_index of an INPUT node */
    const Word *data; /* or, if set, a constant */
} Upload;

typedef struct {
    Place from, to;
    size_t bytes;
} Copy;

typedef LIST(Copy) Copies;

/* A kernel to run, or a loop. */
typedef struct {
    int kernel;
    const struct LoopStep *loop;
} Step;

typedef LIST(Step) Steps;

typedef struct LoopStep {
    int steps;
    bool may_stop; /* after a step that leaves the word at `until` other than zero */
    Place until;
    Steps body;
    int first_cursor, cursors;
    /* These are copied before the first step, at the end of each, and after the last. */
    Copies starts, updates, lasts;
} LoopStep;

/* One that some of a program's kernels have. */
typedef struct {
    LruKey key;          /* its bytes */
    double seconds;      /* that they take in a run, roughly, on one of the host's cores */
    double lost_seconds; /* and how much more if it is interpreted */
} DistinctKernel;

/* A weight, or a tensor computed from weights alone, that stays on the device between requests. */
typedef struct {
    Digest key;
    size_t bytes;
    const Word *data; /* or, if NULL, it is result number `result` of the program's setup `setup` */
    int setup, result;
} Resident;

typedef struct Program {
    LIST(Resident) residents;
    LIST(struct Program) setups;
    uint64_t owner; /* the model that the residents belong to */
    LIST(Upload) uploads;
    LIST(DistinctKernel) definitions;
    LIST(Kernel) kernels;
    LIST(Span) results;
    bool guarded; /* the last of them is a float32, and unless it is finite the others are void */
    Steps steps;
    LIST(LoopCursor) cursors;
    int loops;
    size_t bytes;
    /* Estimates, as if no loop stopped early. The traffic is in bytes. */
    double flops, traffic, dispatches;
    double least_flops; /* as if all stopped at once */
} Program;

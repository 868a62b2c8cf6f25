/* Products by weights with a third fewer multiplications, for processors that add beside them. */
#pragma once

#include "engine/device/device.h"

/* Some rows of one product, which the kernel's own routines work on. */
typedef struct {
    int batch, top, rows;
    /* If set, `data` has sums of the panel `part`. Otherwise it gets a's, from the run `part`. */
    int finishes;
    int part, first_lane, lanes;
    int stride; /* between the rows of `data` */
    float *data;
} Piece;

typedef void PieceWork(void *context, const Piece *piece);

/* Whether this processor gains by it. Nothing else here may be called otherwise. */
static inline bool paired_products_pay(void)
{
#ifdef __x86_64__
    return __builtin_cpu_is("amd") && __builtin_cpu_supports("avx512vl") &&
           __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq");
#else
    return false;
#endif
}

/* Both compute a kernel's items from `begin` to before `end`. An item of the first is a matrix. */
void paired_balance(const RoutineCall *call, void *const *tensors, int begin, int end);
/* Sums are finished when `piece_rows` are ready. With few, their stores overlap the next sums. */
void paired_multiply(const Layout *layout, const float *weights, int begin, int end,
                     PieceWork *work, void *context, int piece_rows);

/* Products by the same weights, of different requests. Set `weights` and `work` to begin. */
typedef struct {
    const float *weights;
    PieceWork *work;
    int count, rows[MOST_COMPANIONS];
    void *contexts[MOST_COMPANIONS];
    Layout layout;
} JoinedProducts;

bool paired_can_join(const Layout *a, const Layout *b);
/* Adds a product, and returns the number of items that there are now. */
int paired_join(JoinedProducts *joined, const Layout *layout, void *context);
void paired_multiply_joined(void *joined, int begin, int end);

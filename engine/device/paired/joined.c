/* Several products by one matrix are one product, of all their rows. */
#include "engine/compile/balanced.h"
#include "engine/device/paired/paired.h"

bool paired_can_join(const Layout *a, const Layout *b)
{
    return a->product.batches == b->product.batches && a->product.columns == b->product.columns &&
           a->product.a_run == b->product.a_run;
}

/* Hands each product its own rows of a piece. */
static void share_out(void *joined, const Piece *piece)
{
    const JoinedProducts *j = joined;
    for (int i = 0, top = 0; i < j->count; top += j->rows[i++]) {
        int first = MAX(piece->top, top), end = MIN(piece->top + piece->rows, top + j->rows[i]);
        Piece own = *piece;
        own.top = first - top;
        own.rows = end - first;
        if (own.rows <= 0)
            continue;
        own.data += (ptrdiff_t)(first - piece->top) * piece->stride;
        j->work(j->contexts[i], &own);
    }
}

int paired_join(JoinedProducts *j, const Layout *layout, void *context)
{
    if (j->count == 0)
        j->layout = *layout;
    else
        j->layout.product.rows += layout->product.rows;
    j->rows[j->count] = layout->product.rows;
    j->contexts[j->count++] = context;
    return balanced_cut_rows(&j->layout);
}

void paired_multiply_joined(void *joined, int begin, int end)
{
    const JoinedProducts *j = joined;
    paired_multiply(&j->layout, j->weights, begin, end, share_out, joined, 1);
}

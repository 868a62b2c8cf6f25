/* ONNX's NonMaxSuppression. All classes of all examples share one stage, since a detector may have
 * more classes than a request may have stages. */
#include "engine/formats/onnx/call.h"

#include <math.h>
#include <stdlib.h>

enum { MOST, OVERLAP_THRESHOLD, SCORE_THRESHOLD };

typedef struct {
    float score;
    int box;
} Candidate;

static int best_first(const void *first, const void *second)
{
    const Candidate *a = first, *b = second;
    return a->score != b->score ? (a->score < b->score) - (a->score > b->score) : a->box - b->box;
}

/* Intersection over union, of boxes that have their lesser corner first. */
static float overlap(const Word *a, const Word *b)
{
    float shared = 1;
    for (int axis = 0; axis < 2; axis++)
        shared *= MAX(MIN(a[axis + 2].f, b[axis + 2].f) - MAX(a[axis].f, b[axis].f), 0);
    float both = (a[2].f - a[0].f) * (a[3].f - a[1].f) + (b[2].f - b[0].f) * (b[3].f - b[1].f);
    return shared > 0 ? shared / (both - shared) : 0;
}

/* Moves the candidates that are taken to the front, and returns their number. */
static int choose_boxes(StageCall *s, const Word *boxes, Candidate *candidates, int count,
                        int64_t *comparisons)
{
    const int64_t most_comparisons = 2000000000;
    qsort(candidates, (size_t)count, sizeof *candidates, best_first);
    int taken = 0;
    for (int i = 0; i < count && taken < s->numbers[MOST]; i++) {
        int cleared = 0;
        while (cleared < taken && !(overlap(boxes + 4 * (size_t)candidates[i].box,
                                            boxes + 4 * (size_t)candidates[cleared].box) >
                                    s->numbers[OVERLAP_THRESHOLD]))
            cleared++;
        *comparisons += cleared;
        require(s, *comparisons <= most_comparisons, ERR_LIMIT_EXCEEDED,
                "suppressing boxes passes the limit of %lld comparisons",
                (long long)most_comparisons);
        if (cleared > 256) /* so the clock costs little beside the comparisons */
            scope_check_deadline(s->scope);
        if (cleared == taken)
            candidates[taken++] = candidates[i];
    }
    return taken;
}

/* Gives the places of the chosen boxes in the flattened scores. */
static void suppress(StageCall *s)
{
    const Tensor *scores = &s->in[1];
    int classes = scores->shape.dim[1], boxes = scores->shape.dim[2];
    Candidate *candidates = NEW(s->scope, Candidate, boxes);
    LIST(int) places = {0};
    int64_t comparisons = 0;
    for (int row = 0; row < scores->shape.dim[0] * classes; row++) {
        int first = row * boxes, count = 0;
        for (int box = 0; box < boxes; box++)
            if (scores->data[first + box].f > (float)s->numbers[SCORE_THRESHOLD])
                candidates[count++] = (Candidate){scores->data[first + box].f, box};
        count = choose_boxes(s, s->in[0].data + 4 * (size_t)(row / classes) * (size_t)boxes,
                             candidates, count, &comparisons);
        for (int i = 0; i < count; i++)
            PUSH(s->scope, places, first + candidates[i].box);
    }
    Word *out = stage_list(s, places.count);
    for (int i = 0; i < places.count; i++)
        out[i].i = places.at[i];
}

static Node *ordered_corners(Graph *g, OnnxCall *c, Node *boxes)
{
    Node *a = slice_axis(g, boxes, 2, 0, 2), *b = slice_axis(g, boxes, 2, 2, 2);
    if (onnx_int(c, "center_point_box", 0)) {
        Node *halves = scale(g, b, 0.5);
        b = add(g, a, halves);
        a = sub(g, a, halves);
    }
    return concat(g, (Node *[]){minimum(g, a, b), maximum(g, a, b)}, 2, 2);
}

static Node *non_max_suppression(Graph *g, OnnxCall *c)
{
    Node *boxes = onnx_input(c, 0, 3, 3), *scores = onnx_input(c, 1, 3, 3);
    const int *size = scores->shape.dim;
    require(c, shape_equal(&boxes->shape, &SHAPE(size[0], size[2], 4)), ERR_SHAPE_MISMATCH,
            "the boxes do not fit the scores");
    require(c, boxes->dtype == DT_FLOAT32, ERR_DTYPE_MISMATCH, "the boxes cannot be %s",
            dtype_name(boxes->dtype));
    if (scores->size == 0)
        return fill(g, DT_INT64, SHAPE(0, 3), 0);
    Stage stage = {suppress,
                   1,
                   {(double)onnx_scalar(c, 2, 0), (double)onnx_scalar(c, 3, 0),
                    (double)onnx_scalar(c, 4, -INFINITY)}};
    Call call = {.scope = c->scope, .host = c->l->host, .path = c->scope->at};
    Node *const *found = staged(&call, stage, IN(ordered_corners(g, c, boxes), scores));
    if (!found)
        return NULL;
    Node *place = reshape(g, found[0], SHAPE(found[0]->size, 1)), *columns[3];
    for (int axis = 2; axis >= 0; axis--) {
        columns[axis] = apply2(g, FN_modulo, place, like(g, place, size[axis]));
        place = apply2(g, FN_floor_divide, place, like(g, place, size[axis]));
    }
    return cast(g, concat(g, columns, 3, 1), DT_INT64);
}

const OnnxOp ONNX_SUPPRESSION[] = {
    {"NonMaxSuppression", non_max_suppression, "FF?kkk", "center_point_box"},
    {0},
};

/* Non-maximum suppression: boxes are taken in order of score, unless they overlap a taken one. */
#include "engine/graph/sequence.h"
#include "engine/ops/attrs.h"
#include "engine/ops/host.h"
#include "engine/ops/tensorflow.h"

#include <math.h>

enum { PLAIN, PADDED, SOFT };
enum { MOST, OVERLAP_THRESHOLD, SCORE_THRESHOLD, SIGMA, IN_FLOAT32 };

typedef struct {
    double score;
    int box;
    int compared; /* with this many of the taken boxes */
} Candidate;

static bool precedes(Candidate a, Candidate b)
{
    return a.score > b.score || (a.score == b.score && a.box < b.box);
}

static void sift_down(Candidate *heap, int count, int at)
{
    Candidate moved = heap[at];
    for (int child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && precedes(heap[child + 1], heap[child]);
        if (!precedes(heap[child], moved))
            break;
        heap[at] = heap[child];
    }
    heap[at] = moved;
}

static double rounded(double value, bool single)
{
    return single ? (float)value : value;
}

/* Intersection over union, with `single` in float32. A box is any two opposite corners. */
static double overlap(const double *a, const double *b, bool single)
{
    double area_a = 1, area_b = 1, shared = 1;
    for (int axis = 0; axis < 2; axis++) {
        double low_a = MIN(a[axis], a[axis + 2]), high_a = MAX(a[axis], a[axis + 2]);
        double low_b = MIN(b[axis], b[axis + 2]), high_b = MAX(b[axis], b[axis + 2]);
        double side = MAX(MIN(high_a, high_b) - MAX(low_a, low_b), 0);
        if (!(side > 0))
            return 0;
        area_a = rounded(area_a * rounded(high_a - low_a, single), single);
        area_b = rounded(area_b * rounded(high_b - low_b, single), single);
        shared = rounded(shared * rounded(side, single), single);
    }
    double covered = rounded(rounded(area_a + area_b, single) - shared, single);
    return shared > 0 ? rounded(shared / covered, single) : 0;
}

/* Lowers the score for each newly taken box. Returns false if the candidate drops out. */
static bool weigh(const StageCall *s, const double *boxes, Candidate *candidate, const Word *taken,
                  int count)
{
    double sigma = s->numbers[SIGMA];
    for (; candidate->compared < count; candidate->compared++) {
        double shared =
            overlap(boxes + 4 * (size_t)candidate->box,
                    boxes + 4 * (size_t)taken[candidate->compared].i, s->numbers[IN_FLOAT32] != 0);
        if (shared > s->numbers[OVERLAP_THRESHOLD])
            return false;
        if (sigma > 0 && shared > 0)
            candidate->score *= exp(-0.5 * shared * shared / sigma);
    }
    return candidate->score > s->numbers[SCORE_THRESHOLD];
}

static const double *as_doubles(Scope *scope, const Tensor *tensor)
{
    double *numbers = NEW(scope, double, shape_size(&tensor->shape));
    for (size_t i = 0, count = (size_t)shape_size(&tensor->shape); i < count; i++)
        numbers[i] = (double)element_number(tensor->dtype, tensor->data, i);
    return numbers;
}

static void suppress(StageCall *s)
{
    const double most_comparisons = 2e9;
    int total = s->in[1].shape.dim[0], waiting = 0, count = 0;
    Candidate *heap = NEW(s->scope, Candidate, total);
    const double *boxes = as_doubles(s->scope, &s->in[0]),
                 *scores = as_doubles(s->scope, &s->in[1]);
    DType dtype = s->in[1].dtype;
    Number least = scalar_number(dtype, scalar_of(dtype, s->numbers[SCORE_THRESHOLD]));
    for (int box = 0; box < total; box++)
        if (scores[box] > least)
            heap[waiting++] = (Candidate){scores[box], box, 0};
    require(s, waiting * fmin(waiting, s->numbers[MOST]) <= most_comparisons, ERR_LIMIT_EXCEEDED,
            "%d candidates times maxOutputSize pass the limit of %.0e comparisons", waiting,
            most_comparisons);
    for (int at = waiting / 2 - 1; at >= 0; at--)
        sift_down(heap, waiting, at);

    Word *taken = NEW(s->scope, Word, total);
    while (waiting > 0 && count < s->numbers[MOST]) {
        if (count - heap[0].compared > 256) /* so the clock costs little beside the comparisons */
            scope_check_deadline(s->scope);
        double score = heap[0].score;
        bool alive = weigh(s, boxes, &heap[0], taken, count), unchanged = heap[0].score == score;
        if (alive && unchanged)
            taken[count++].i = heap[0].box;
        if (!alive || unchanged)
            heap[0] = heap[--waiting];
        sift_down(heap, waiting, 0);
    }
    PUSH(s->scope, *s->out, (Tensor){DT_INT32, SHAPE(count), taken});
}

/* The factor by which the earlier boxes lower each score. It is in the graph for its gradient. */
static Node *decay(Graph *g, Node *boxes, double sigma)
{
    int count = boxes->shape.dim[0];
    Shape pairs = SHAPE(count, count), down = SHAPE(count, 1), across = SHAPE(1, count);
    Node *area = fill(g, boxes->dtype, down, 1), *shared = fill(g, boxes->dtype, pairs, 1);
    for (int axis = 0; axis < 2; axis++) {
        Node *a = slice_axis(g, boxes, 1, axis, 1), *b = slice_axis(g, boxes, 1, axis + 2, 1);
        Node *low = minimum(g, a, b), *high = maximum(g, a, b);
        Node *side = sub(g, minimum(g, high, reshape(g, high, across)),
                         maximum(g, low, reshape(g, low, across)));
        area = mul(g, area, sub(g, high, low));
        shared = mul(g, shared, maximum(g, like(g, side, 0), side));
    }
    Node *ratio = divide(g, shared, sub(g, add(g, area, reshape(g, area, across)), shared));
    Node *counts =
        logical_and(g, less(g, iota(g, pairs, 1), iota(g, pairs, 0)), is_positive(g, shared));
    Node *total = sum(g, only_if(g, counts, mul(g, ratio, ratio)), AXIS(1));
    return apply(g, FN_exp, scale(g, squeeze(g, total, AXIS(1)), -0.5 / sigma));
}

static Node *non_max_suppression(Graph *g, Call *c)
{
    Node *boxes = input_of_rank(c, 0, 2, 2), *scores = input_of_rank(c, 1, 1, 1);
    require(c, shape_equal(&boxes->shape, &SHAPE(scores->size, 4)), ERR_SHAPE_MISMATCH,
            "boxes must have shape [%d, 4] to match scores, not %s", scores->size,
            shape_text(c->scope, &boxes->shape));
    int most = attr_at_least(c, "maxOutputSize", 0);
    int kind = c->op->variant & ~AS_IN_TENSORFLOW;
    bool tensorflow = c->op->variant & AS_IN_TENSORFLOW;
    double sigma = kind == SOFT ? attr_number(c, "softNmsSigma") : 0;
    require(c, sigma >= 0, ERR_INVALID_ATTR, "softNmsSigma must not be negative");
    double threshold = attr_number(c, "iouThreshold");
    require(c, threshold >= 0 && threshold <= 1, ERR_INVALID_ATTR,
            "iouThreshold must be from 0 to 1, not %g", threshold);
    /* In TensorFlow a sigma replaces the threshold: no overlap removes a box outright. */
    threshold = tensorflow && sigma > 0 ? INFINITY : threshold;
    Node *const *found = staged(
        c,
        (Stage){
            suppress, 1, {most, threshold, attr_number(c, "scoreThreshold"), sigma, tensorflow}},
        c->in, 2);
    if (!found || kind == PLAIN)
        return found ? found[0] : NULL;

    Node *taken = found[0];
    if (kind == PADDED) {
        IndexMap padding = map_aligned(
            attr_bool(c, "padToMaxOutputSize") ? SHAPE(most) : taken->shape, taken->shape);
        output(c, view(g, taken, &padding));
        return fill(g, DT_INT32, SCALAR, taken->size);
    }
    output(c, taken);
    scores = take(g, scores, taken, 0);
    return sigma > 0 ? mul(g, scores, decay(g, take(g, boxes, taken, 0), sigma)) : scores;
}

#define BOXES                                                                                      \
    {                                                                                              \
        {"boxes", FLOAT},                                                                          \
        {                                                                                          \
            "scores", FLOAT                                                                        \
        }                                                                                          \
    }
#define THRESHOLDS                                                                                 \
    {"maxOutputSize", ATTR_INT}, {"iouThreshold", ATTR_NUMBER, OR_NUMBER(0.5)},                    \
    {                                                                                              \
        "scoreThreshold", ATTR_NUMBER, OR_NUMBER(-INFINITY)                                        \
    }

// clang-format off
const Op SUPPRESSION_OPS[] = {
    {"NonMaxSuppressionV3", "The indices of the best boxes, leaving out those that overlap a better one.", non_max_suppression, BOXES, {THRESHOLDS}, PLAIN},
    {"NonMaxSuppressionV4", "The same, optionally padded with zeros, and their count.", non_max_suppression, BOXES,
     {THRESHOLDS, {"padToMaxOutputSize", ATTR_BOOL, OR_FLAG(false)}}, PADDED},
    {"NonMaxSuppressionV5", "The same, and their scores. With softNmsSigma, lesser overlaps lower the scores.", non_max_suppression, BOXES,
     {THRESHOLDS, {"softNmsSigma", ATTR_NUMBER, OR_NUMBER(0)}}, SOFT},
    {0},
};
// clang-format on

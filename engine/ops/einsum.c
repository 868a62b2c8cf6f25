/* Einstein summation, as a sequence of CONTRACTs of two operands. */
#include "engine/base/text.h"
#include "engine/ops/attrs.h"

#include <ctype.h>
#include <string.h>

/* A label is a letter, or one of the axes under "...", numbered from the last as 1, 2 and so on. */
enum { LABELS = 128, MAX_OPERANDS = 32 };

typedef struct {
    Node *node;
    char labels[MAX_AXES + 1];
} Term;

typedef struct {
    Scope *scope;
    Graph *g;
    Term terms[MAX_OPERANDS], result;
    int count;
    int size[LABELS];
    int dots; /* the most axes under any "..." */
} Equation;

/* Reads labels up to a comma, an arrow or the end. `rank` is -1 for the result. */
static const char *read_labels(Equation *e, const char *text, Term *term, int rank)
{
    size_t length = strcspn(text, ",-");
    const char *dots = strstr(text, "...");
    dots = dots && dots < text + length ? dots : NULL;
    int letters = (int)MIN(length, LABELS) - (dots ? 3 : 0), hidden = !dots      ? 0
                                                                      : rank < 0 ? e->dots
                                                                                 : rank - letters;
    require(e, rank < 0 ? letters + hidden <= MAX_RANK : hidden >= 0 && letters + hidden == rank,
            ERR_SHAPE_MISMATCH, "\"%.*s\" does not fit a tensor of %d axes", (int)MIN(length, 40),
            text, rank < 0 ? MAX_RANK : rank);
    e->dots = MAX(e->dots, hidden);
    char *out = term->labels;
    for (const char *c = text; c < text + length; c += c == dots ? 3 : 1) {
        require(e, c == dots || isalpha((unsigned char)*c), ERR_INVALID_ATTR,
                "the equation may hold only letters, commas, \"...\" and \"->\"");
        if (c != dots)
            *out++ = *c;
        for (int axis = hidden; c == dots && axis > 0; axis--)
            *out++ = (char)axis;
    }
    return text + length;
}

/* Without "->", the result has the labels that occur once, in alphabetical order. */
static void imply_result(Equation *e)
{
    int uses[LABELS] = {0}, rank = 0;
    for (int i = 0; i < e->count; i++)
        for (const char *label = e->terms[i].labels; *label; label++)
            uses[(int)*label]++;
    for (int axis = e->dots; axis > 0; axis--)
        e->result.labels[rank++] = (char)axis;
    for (int label = 'A'; label < LABELS; label++) {
        require(e, uses[label] != 1 || rank < MAX_RANK, ERR_SHAPE_MISMATCH,
                "the result would have more than %d axes", MAX_RANK);
        if (uses[label] == 1)
            e->result.labels[rank++] = (char)label;
    }
}

/* Axes of size 1 broadcast. */
static void find_sizes(Equation *e)
{
    for (int label = 0; label < LABELS; label++)
        e->size[label] = -1;
    for (const Term *term = e->terms; term < e->terms + e->count; term++) {
        for (int axis = 0; term->labels[axis]; axis++) {
            int label = (int)term->labels[axis], size = term->node->shape.dim[axis],
                known = e->size[label];
            require(e, known == -1 || known == 1 || size == 1 || size == known, ERR_SHAPE_MISMATCH,
                    "the label %c has the sizes %d and %d", label < 'A' ? '.' : label, known, size);
            e->size[label] = known == -1 || known == 1 ? size : known;
        }
    }
    for (const char *label = e->result.labels; *label; label++)
        require(e, e->size[(int)*label] >= 0 && !strchr(label + 1, *label), ERR_INVALID_ATTR,
                "the result's label %c is repeated, or in no input", *label);
}

static void read_equation(Equation *e, Call *c)
{
    Text compact = {.scope = c->scope};
    for (const char *in = attr(c, "equation")->string; *in; in++)
        text_append(&compact, in, *in != ' ');
    const char *text = text_string(&compact);
    NodeList operands = c->list[0];
    require(e, operands.count <= MAX_OPERANDS, ERR_LIMIT_EXCEEDED, "Einsum takes at most %d inputs",
            MAX_OPERANDS);
    for (; e->count < operands.count; e->count++) {
        Term *term = &e->terms[e->count];
        term->node = operands.at[e->count];
        text = read_labels(e, text, term, term->node->shape.rank);
        bool more = e->count + 1 < operands.count;
        require(e, (*text == ',') == more, ERR_INVALID_ATTR,
                "the equation must have one term for each of the %d inputs", operands.count);
        text += more;
    }
    if (!*text)
        imply_result(e);
    else
        require(e, text[1] == '>' && !*read_labels(e, text + 2, &e->result, -1), ERR_INVALID_ATTR,
                "the equation must end in \"->\" and one term");
    find_sizes(e);
}

/* Of two neighbouring axes of one size n: every (n + 1)th element of the two merged. The gradient
 * is that of a masked sum, which finds the diagonal without dividing each position by n + 1. */
static Node *diagonal(Graph *g, Node *x, int axis)
{
    int n = x->shape.dim[axis];
    Node *merged = around(g, x, axis, axis + 2);
    IndexMap map = map_aligned(SHAPE(merged->shape.dim[0], n, merged->shape.dim[2]), merged->shape);
    map.step[1][1] = n + 1;
    Node *value = reshape(g, view(g, merged, &map), shape_without(x->shape, AXIS(axis)));
    if (!dtype_is_float(x->dtype))
        return value;
    Node *masked = only_if(g, equal(g, iota(g, x->shape, axis), iota(g, x->shape, axis + 1)), x);
    return stand_in(g, value, squeeze(g, sum(g, masked, AXIS(axis + 1)), AXIS(axis + 1)));
}

/* Two axes of one label become their diagonal. */
static void take_diagonals(Equation *e, Term *term)
{
    Graph *g = e->g;
    for (int axis = 0; term->labels[axis];) {
        char *twin = strchr(term->labels + axis + 1, term->labels[axis]);
        if (!twin) {
            axis++;
            continue;
        }
        Node *x = move_axis(g, term->node, (int)(twin - term->labels), axis + 1);
        int n = x->shape.dim[axis];
        require(e, x->shape.dim[axis + 1] == n, ERR_SHAPE_MISMATCH,
                "the label %c has the sizes %d and %d", *twin, n, x->shape.dim[axis + 1]);
        term->node = diagonal(g, x, axis);
        memmove(twin, twin + 1, strlen(twin));
    }
}

static Shape shape_of(const Equation *e, const char *labels)
{
    Shape shape = SCALAR;
    for (; *labels; labels++)
        shape_push(e->g, &shape, e->size[(int)*labels]);
    return shape;
}

static IndexMap label_map(const Equation *e, const char *loop, const char *labels, Shape shape)
{
    IndexMap map = map_constant(shape_of(e, loop), shape);
    for (int axis = 0; labels[axis]; axis++)
        map.step[axis][strchr(loop, labels[axis]) - loop] = shape.dim[axis] != 1;
    return map;
}

/* The labels of terms i and j, and those among them that anything else needs. */
static void pair_labels(const Equation *e, int i, int j, char *all, char *kept)
{
    *all = *kept = '\0';
    for (int side = 0; side < 2; side++) {
        for (const char *label = e->terms[side ? j : i].labels; *label; label++) {
            if (strchr(all, *label))
                continue;
            bool needed = strchr(e->result.labels, *label);
            for (int other = 0; other < e->count; other++)
                needed |= other != i && other != j && strchr(e->terms[other].labels, *label);
            strncat(all, label, 1);
            strncat(kept, label, needed);
        }
    }
}

static double volume(const Equation *e, const char *labels)
{
    return *labels ? e->size[(int)*labels] * volume(e, labels + 1) : 1;
}

/* Multiplies two terms, or with i == j takes one, and sums over the labels nothing else has. */
static void merge(Equation *e, int i, int j)
{
    char all[2 * MAX_AXES + 1], kept[2 * MAX_AXES + 1];
    pair_labels(e, i, j, all, kept);
    Term *a = &e->terms[i], *b = &e->terms[j];
    const char *labels = e->count == 1 + (i != j) ? e->result.labels : kept;
    IndexMap map_a = label_map(e, all, a->labels, a->node->shape),
             map_b = label_map(e, all, b->labels, b->node->shape);
    IndexMap map_y = label_map(e, all, labels, shape_of(e, labels));
    a->node = i == j ? unview(e->g, view(e->g, a->node, &map_a), &map_y)
                     : contract(e->g, a->node, &map_a, b->node, &map_b, &map_y);
    memcpy(a->labels, labels, strlen(labels) + 1);
    if (i != j)
        *b = e->terms[--e->count];
}

/* Picks the two terms whose product shrinks the most, or grows the least. */
static void merge_cheapest(Equation *e)
{
    int best_i = 0, best_j = 1;
    double least = 1e300;
    for (int i = 0; i < e->count; i++) {
        for (int j = i + 1; j < e->count; j++) {
            char all[2 * MAX_AXES + 1], kept[2 * MAX_AXES + 1];
            pair_labels(e, i, j, all, kept);
            double growth =
                volume(e, kept) - volume(e, e->terms[i].labels) - volume(e, e->terms[j].labels);
            if (growth < least) {
                least = growth;
                best_i = i;
                best_j = j;
            }
        }
    }
    merge(e, best_i, best_j);
}

static Node *einsum(Graph *g, Call *c)
{
    Equation equation = {.scope = c->scope, .g = g}, *e = &equation;
    read_equation(e, c);
    for (int i = 0; i < e->count; i++) {
        take_diagonals(e, &e->terms[i]);
        merge(e, i, i);
    }
    while (e->count > 1)
        merge_cheapest(e);
    return e->terms[0].node;
}

// clang-format off
const Op EINSUM_OPS[] = {
    {"Einsum", "Sums of products in NumPy's notation, such as \"bij,bjk->bik\".", einsum, {{"tensors", NUMBER | VARIADIC}}, {{"equation", ATTR_STRING}}},
    {0},
};
// clang-format on

/* Each axis of y is one equation, o = offset + step * p + (other loop axes), solved for its
 * longest loop axis p, or for one that leaves fewer terms. The other axes are summed over. */
#include "engine/compile/legal/solve.h"

#include <stdlib.h>

typedef struct {
    Graph *g;
    const IndexMap *map;
    Solution solution;
    /* For each old loop axis: */
    bool solved[MAX_AXES];
    int passes[MAX_AXES]; /* of its sum, if not its length */
    int phases[MAX_AXES]; /* it advances this much with each pass of its sum */
    int pivot[MAX_AXES];  /* the axis that must make up for it, and by how much per pass */
    int pivot_step[MAX_AXES];
} Solver;

/* Adds a loop axis that moves the old axis `old`. */
static int add_axis(Solver *s, int64_t size, int old, int step)
{
    IndexMap *substitution = &s->solution.substitution;
    shape_push(s->g, &substitution->loop, size);
    substitution->step[old][substitution->loop.rank - 1] = step;
    return substitution->loop.rank - 1;
}

/* One loop axis: keep it, and let the placement spread it out. */
static void solve_single(Solver *s, int j, int p)
{
    IndexMap *placement = &s->solution.placement;
    int step = s->map->step[j][p], sign = step < 0 ? -1 : 1;
    add_axis(s, s->map->loop.dim[p], p, 1);
    placement->source.dim[j] = s->map->loop.dim[p];
    placement->step[j][j] = sign;
    placement->offset[j] = -sign * s->map->offset[j];
    placement->divisor[j] = abs(step);
}

static int floor_divide(int a, int b)
{
    return a / b - (a % b < 0);
}

/* A strided window, o = offset + stride * p + r. Written as o = stride * q + phase, only
 * r = stride * t + phase - offset contributes, with p = q - t, so no term is tested and skipped. */
static void solve_by_phase(Solver *s, int j, int p, int r)
{
    int stride = s->map->step[j][p], offset = s->map->offset[j];
    int count = CEIL_DIV(s->map->source.dim[j], stride);
    int first = floor_divide(offset, stride),
        last = floor_divide(offset + s->map->loop.dim[r] - 1, stride);
    add_axis(s, count, p, 1);
    add_axis(s, stride, r, 1);
    s->solution.substitution.offset[p] = -first;
    s->solution.substitution.offset[r] = first * stride - offset;
    s->solution.placement.source.dim[j] = count * stride;
    s->passes[r] = last - first + 1;
    s->phases[r] = stride;
    s->pivot[r] = p;
    s->pivot_step[r] = -1;
}

static void solve_general(Solver *s, int j, int p)
{
    const int *step = s->map->step[j];
    int sign = step[p] < 0 ? -1 : 1;
    add_axis(s, s->map->source.dim[j], p, sign);
    s->solution.substitution.offset[p] = -sign * s->map->offset[j];
    s->solution.substitution.divisor[p] = abs(step[p]);
    for (int i = 0; i < s->map->loop.rank; i++) {
        if (i != p && step[i]) {
            s->pivot[i] = p;
            s->pivot_step[i] = -sign * step[i];
        }
    }
}

static void solve_axis(Solver *s, int j)
{
    const int *step = s->map->step[j], *size = s->map->loop.dim;
    int terms = 0, p = -1, other = -1;
    for (int i = 0; i < s->map->loop.rank; i++) {
        if (!step[i])
            continue;
        terms++;
        bool longer = p < 0 || size[i] > size[p];
        other = longer ? p : i;
        p = longer ? i : p;
    }
    if (terms == 0) {
        s->solution.placement.source.dim[j] = 1;
        s->solution.placement.offset[j] = -s->map->offset[j];
        return;
    }
    /* A window may be longer than the number of its places, as in patches of 16 on 224 pixels. */
    if (terms == 2 && step[p] == 1 && step[other] > 1 &&
        CEIL_DIV(size[p], step[other]) < size[other]) {
        int window = p;
        p = other;
        other = window;
    }
    s->solved[p] = true;
    if (terms == 1)
        solve_single(s, j, p);
    else if (terms == 2 && step[p] > 1 && step[other] == 1)
        solve_by_phase(s, j, p, other);
    else
        solve_general(s, j, p);
}

Solution solve(Graph *g, const IndexMap *map)
{
    Solver s = {.g = g, .map = map};
    s.solution.substitution = map_constant(SCALAR, map->loop);
    s.solution.placement = map_aligned(map->source, map->source);
    for (int j = 0; j < map->source.rank; j++)
        solve_axis(&s, j);
    s.solution.kept = s.solution.substitution.loop.rank;
    for (int i = 0; i < map->loop.rank; i++) {
        if (s.solved[i] || map->loop.dim[i] == 1)
            continue;
        int axis =
            add_axis(&s, s.passes[i] ? s.passes[i] : map->loop.dim[i], i, MAX(s.phases[i], 1));
        s.solution.substitution.step[s.pivot[i]][axis] += s.pivot_step[i];
    }
    return s.solution;
}

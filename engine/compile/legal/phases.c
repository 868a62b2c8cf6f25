#include "engine/compile/legal/phases.h"

enum { MOST_PHASES = 3, FEWEST_COLUMNS = 32, FEWEST_TERMS = 1 << 23 };

/* The axis of b's taps, which the phase and one axis of the depth run through. -1 if there is none.
 */
static int find_taps(const Contraction *c, int phase_axis, int *pass_axis)
{
    const IndexMap *map = &c->map[1];
    int stride = map->loop.dim[phase_axis];
    for (int j = 0; j < map->source.rank; j++) {
        int movers = 0;
        *pass_axis = -1;
        for (int i = 0; i < map->loop.rank; i++) {
            movers += map->step[j][i] != 0;
            *pass_axis = i >= c->kept && map->step[j][i] == stride ? i : *pass_axis;
        }
        if (map->step[j][phase_axis] == 1 && movers == 2 && *pass_axis >= 0 &&
            map->divisor[j] == 1 && map->source.dim[j] >= stride && !map_axis_in_range(map, j))
            return j;
    }
    return -1;
}

int phases_find(const Contraction *c)
{
    const Shape *loop = &c->map[0].loop;
    for (int i = 0, pass; i < c->kept && shape_size(loop) >= FEWEST_TERMS; i++)
        if ((c->shape.columns.axes & AXIS(i)) && loop->dim[i] > 1 && loop->dim[i] <= MOST_PHASES &&
            c->shape.columns.size / loop->dim[i] >= FEWEST_COLUMNS && find_taps(c, i, &pass) >= 0)
            return i;
    return -1;
}

Contraction phases_take(const Contraction *c, int axis, int phase)
{
    int pass = 0, taps = find_taps(c, axis, &pass), stride = c->map[1].loop.dim[axis];
    int start = c->map[1].offset[taps] + phase, first = 0, end = c->map[1].loop.dim[pass];
    while (first + 1 < end && start + first * stride < 0)
        first++;
    while (first + 1 < end && start + (end - 1) * stride >= c->map[1].source.dim[taps])
        end--;
    Contraction one = *c;
    for (IndexMap *map = one.map; map < one.map + 2; map++) {
        map->loop.dim[axis] = 1;
        map->loop.dim[pass] = end - first;
        for (int j = 0; j < map->source.rank; j++) {
            map->offset[j] += map->step[j][axis] * phase + map->step[j][pass] * first;
            map->step[j][axis] = 0;
            map->step[j][pass] *= end - first > 1;
        }
    }
    one.shape = product_shape(&one.map[0], &one.map[1], one.kept);
    return one;
}

#include "engine/graph/index_map.h"

#include <stdlib.h>

IndexMap map_constant(Shape loop, Shape source)
{
    IndexMap map = {.loop = loop, .source = source};
    for (int j = 0; j < MAX_AXES; j++)
        map.divisor[j] = 1;
    return map;
}

IndexMap map_broadcast(Shape loop, Shape source)
{
    IndexMap map = map_constant(loop, source);
    for (int j = 0; j < source.rank; j++)
        map.step[j][j + loop.rank - source.rank] = source.dim[j] != 1;
    return map;
}

IndexMap map_aligned(Shape loop, Shape source)
{
    IndexMap map = map_constant(loop, source);
    for (int j = 0; j < MIN(loop.rank, source.rank); j++)
        map.step[j][j] = 1;
    return map;
}

Range map_range(const IndexMap *map, int axis)
{
    Range range = {map->offset[axis], map->offset[axis]};
    for (int i = 0; i < map->loop.rank; i++) {
        int64_t reach = (int64_t)map->step[axis][i] * MAX(map->loop.dim[i] - 1, 0);
        range.least += MIN(reach, 0);
        range.greatest += MAX(reach, 0);
    }
    return range;
}

bool map_axis_in_range(const IndexMap *map, int axis)
{
    Range range = map_range(map, axis);
    return map->divisor[axis] == 1 && range.least >= 0 && range.greatest < map->source.dim[axis];
}

bool map_in_range(const IndexMap *map)
{
    for (int j = 0; j < map->source.rank; j++)
        if (!map_axis_in_range(map, j))
            return false;
    return true;
}

bool map_uses(const IndexMap *map, int loop_axis)
{
    for (int j = 0; j < map->source.rank; j++)
        if (map->step[j][loop_axis])
            return true;
    return false;
}

int64_t map_stride(const IndexMap *map, int loop_axis)
{
    int64_t stride = 0;
    for (int j = 0; j < map->source.rank; j++)
        stride += map->step[j][loop_axis] * shape_span(&map->source, j + 1, map->source.rank);
    return stride;
}

bool map_is_reshape(const IndexMap *map)
{
    if (shape_size(&map->loop) != shape_size(&map->source) || !map_in_range(map))
        return false;
    for (int i = 0; i < map->loop.rank; i++)
        if (map->loop.dim[i] > 1 &&
            map_stride(map, i) != shape_span(&map->loop, i + 1, map->loop.rank))
            return false;
    return true;
}

/* Like the digits of a number, steps never collide if each exceeds the reach of the smaller. */
static bool steps_collide(const IndexMap *map, const int *step, const bool *known)
{
    for (int i = 0; i < map->loop.rank; i++) {
        int64_t reach = 0;
        for (int k = 0; k < map->loop.rank; k++)
            if (k != i && !known[k] && abs(step[k]) <= abs(step[i]))
                reach += (int64_t)abs(step[k]) * (map->loop.dim[k] - 1);
        if (step[i] && !known[i] && reach >= abs(step[i]))
            return true;
    }
    return false;
}

/* If the steps along a source axis do not collide, an element's index on that axis determines their
 * loop indices. Knowing those may then determine another axis's. */
bool map_repeats(const IndexMap *map)
{
    bool known[MAX_AXES] = {0};
    for (int round = 0; round < 2; round++)
        for (int j = 0; j < map->source.rank; j++)
            if (!steps_collide(map, map->step[j], known))
                for (int i = 0; i < map->loop.rank; i++)
                    known[i] |= map->step[j][i] != 0;
    for (int i = 0; i < map->loop.rank; i++)
        if (map->loop.dim[i] > 1 && !known[i])
            return true;
    return false;
}

IndexMap map_compose(const IndexMap *outer, const IndexMap *inner)
{
    IndexMap map = map_constant(outer->loop, inner->source);
    for (int j = 0; j < inner->source.rank; j++) {
        map.offset[j] = inner->offset[j];
        map.divisor[j] = inner->divisor[j];
        for (int k = 0; k < inner->loop.rank; k++) {
            int step = inner->step[j][k];
            if (!step)
                continue;
            map.offset[j] += step * outer->offset[k];
            map.divisor[j] *= outer->divisor[k];
            for (int i = 0; i < outer->loop.rank; i++)
                map.step[j][i] += step * outer->step[k][i];
        }
    }
    return map;
}

static bool copies_plainly(const IndexMap *map, int loop_axis)
{
    for (int j = 0; j < map->source.rank; j++) {
        bool plain = map->offset[j] == 0 && map->source.dim[j] == map->loop.dim[loop_axis];
        for (int i = 0; i < map->loop.rank && plain; i++)
            plain = map->step[j][i] == (i == loop_axis);
        if (plain)
            return true;
    }
    return false;
}

bool map_can_compose(const IndexMap *outer, const IndexMap *inner)
{
    for (int j = 0; j < outer->source.rank; j++)
        if (!map_axis_in_range(outer, j) &&
            (outer->divisor[j] != 1 || !copies_plainly(inner, j) || !map_in_range(inner)))
            return false;
    return true;
}

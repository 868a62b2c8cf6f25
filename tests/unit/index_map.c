/* What is claimed of an index map, against a walk over all its points. */
#include "engine/graph/index_map.h"
#include "tests/support/random.h"
#include "tests/support/test.h"

enum { TRIALS = 20000, LARGEST = 4 * 4 * 4 };

static Shape random_shape(void)
{
    Shape shape = {.rank = random_int(1, 3)};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dim[axis] = random_int(1, 4);
    return shape;
}

static IndexMap random_map(Shape loop, Shape source)
{
    static const int steps[] = {0, 1, 1, 1, 2, 3, -1}, offsets[] = {0, 0, 0, 0, 1, 3, -1};
    IndexMap map = map_constant(loop, source);
    for (int i = 0; i < loop.rank; i++) {
        int j = random_int(0, source.rank - 1);
        map.step[j][i] = RANDOM_CHOICE(steps);
        map.offset[j] = RANDOM_CHOICE(offsets);
    }
    return map;
}

static int source_index(const IndexMap *map, int axis, int point)
{
    int index = map->offset[axis];
    for (int i = map->loop.rank - 1; i >= 0; point /= map->loop.dim[i--])
        index += map->step[axis][i] * (point % map->loop.dim[i]);
    return index;
}

/* The row-major position that a point reaches, or -1. */
static int reached(const IndexMap *map, int point)
{
    int position = 0;
    for (int j = 0; j < map->source.rank; j++) {
        int index = source_index(map, j, point);
        if (index < 0 || index >= map->source.dim[j])
            return -1;
        position = position * map->source.dim[j] + index;
    }
    return position;
}

TEST(a_range_is_the_least_and_greatest_index_reached)
{
    for (int trial = 0; trial < TRIALS; trial++) {
        Shape loop = random_shape();
        IndexMap map = random_map(loop, random_shape());
        Range walked = {INT32_MAX, INT32_MIN}, range = map_range(&map, 0);
        for (int point = 0; point < shape_size(&loop); point++) {
            walked.least = MIN(walked.least, source_index(&map, 0, point));
            walked.greatest = MAX(walked.greatest, source_index(&map, 0, point));
        }
        EXPECT(range.least == walked.least && range.greatest == walked.greatest, "trial %d", trial);
    }
}

TEST(reshapes_repeats_and_points_out_of_range_are_recognised)
{
    for (int trial = 0; trial < TRIALS; trial++) {
        Shape loop = random_shape();
        IndexMap map = random_map(loop, random_shape());
        bool in_range = true, repeats = false, seen[LARGEST] = {0};
        bool in_order = shape_size(&loop) == shape_size(&map.source);
        for (int point = 0; point < shape_size(&loop); point++) {
            int position = reached(&map, point);
            in_range &= position >= 0;
            in_order &= position == point;
            if (position >= 0) {
                repeats |= seen[position];
                seen[position] = true;
            }
        }
        EXPECT(map_in_range(&map) == in_range, "trial %d", trial);
        EXPECT(map_is_reshape(&map) == in_order, "trial %d", trial);
        EXPECT(map_repeats(&map) || !repeats, "trial %d", trial);
    }
}

TEST(a_composition_goes_where_the_two_maps_do_in_turn)
{
    for (int trial = 0; trial < TRIALS; trial++) {
        Shape loop = random_shape();
        IndexMap outer = random_map(loop, random_shape());
        IndexMap inner = random_map(outer.source, random_shape());
        IndexMap both = map_compose(&outer, &inner);
        for (int point = 0; point < shape_size(&loop); point++) {
            int middle = reached(&outer, point);
            EXPECT(middle < 0 || reached(&both, point) == reached(&inner, middle), "trial %d",
                   trial);
        }
    }
}

TEST(a_broadcast_pairs_the_last_axes)
{
    IndexMap map = map_broadcast(SHAPE(2, 3, 4), SHAPE(3, 1));
    for (int point = 0; point < 24; point++)
        ck_assert_int_eq(reached(&map, point), point / 4 % 3);
    ck_assert(!map_uses(&map, 0) && map_uses(&map, 1) && !map_uses(&map, 2));
    ck_assert(map_repeats(&map));
    map = map_aligned(SHAPE(2, 2), SHAPE(3, 4));
    ck_assert(!map_repeats(&map));
}

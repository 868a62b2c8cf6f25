/* The filter and the outputs are taken as polynomials, and evaluated at some points, of which the
 * last is infinity. The image's matrix then has the polynomials that interpolate between those. */
#include "engine/compile/legal/transforms.h"

#include <math.h>
#include <string.h>

/* For tiles of 4, these lose about a third as much to rounding as 1 and 2 do. */
static const double POINTS[][MOST_POINTS - 1] = {
    [2] = {0, 1, -1}, [4] = {0, .625, -.625, 1.5, -1.5}};

/* The coefficient of x^power in the product of (x - p), over the points but number `skipped`. */
static double coefficient(const double *points, int count, int skipped, int power)
{
    if (count == 0 || power < 0)
        return power == 0;
    double rest = coefficient(points, count - 1, skipped, power);
    return count - 1 == skipped
               ? rest
               : coefficient(points, count - 1, skipped, power - 1) - points[count - 1] * rest;
}

static double entry(Transform transform, int point, int place, int places)
{
    const double *points = POINTS[transform.tile];
    int finite = transform_points(transform) - 1;
    if (transform.role == ROLE_IMAGE)
        return coefficient(points, finite, point, place);
    if (point == finite)
        return place == places - 1;
    double value = pow(points[point], place);
    for (int other = 0; transform.role == ROLE_FILTER && other < finite; other++)
        value /= other == point ? 1 : points[point] - points[other];
    return value;
}

TransformMatrix transform_matrix(Transform transform)
{
    int points = transform_points(transform),
        places = (int[]){points, TAPS, transform.tile}[transform.role];
    bool back = transform.from_points;
    TransformMatrix matrix = {back ? places : points, back ? points : places};
    for (int point = 0; point < points; point++)
        for (int place = 0; place < places; place++)
            matrix.at[back ? place : point][back ? point : place] =
                (float)entry(transform, point, place, places);
    return matrix;
}

Scalar transform_as_value(Transform transform)
{
    Scalar value = {0};
    memcpy(&value, &transform, sizeof transform);
    return value;
}

Transform transform_of(const Node *node)
{
    Transform transform;
    memcpy(&transform, &node->value, sizeof transform);
    return transform;
}

#include "tests/ops/case.h"

// clang-format off
#define IMAGE SHAPED((1, 2, 2, 1), 1, 3, 5, 9)
#define ROW SHAPED((1, 1, 3, 1), 1, 2, 6)
#define WIDE SHAPED((1, 1, 4, 1), 1, 2, 4, 8)

const Case RESIZE_CASES[] = {
    {"ResizeBilinear", {IMAGE}, SHAPED((1, 3, 3, 1), 1, 2, 3, 3, 4.5, 6, 5, 7, 9), "'size': [3, 3], 'alignCorners': true", BATCHED},
    {"ResizeBilinear", {ROW}, SHAPED((1, 1, 4, 1), 1, 1.75, 4, 6), "'size': [1, 4]"},
    {"ResizeBilinear", {ROW}, SHAPED((1, 1, 4, 1), 1, 1.625, 3.5, 6), "'size': [1, 4], 'halfPixelCenters': true"},
    {"ResizeBilinear", {SHAPED_INT((2, 2, 1), 1, 3, 5, 9)}, SHAPED((1, 1, 1), 4.5), "'size': [1, 1], 'halfPixelCenters': true"},
    {"ResizeBilinear", {IMAGE}, SHAPED((1, 1, 1, 1), 1), "'size': [1, 1], 'alignCorners': true"},
    {"ResizeBilinear", {EMPTY(0, 2, 2, 1)}, EMPTY(0, 3, 1, 1), "'size': [3, 1]"},
    {"ResizeBilinear", {EMPTY(1, 0, 2, 1)}, .attrs = "'size': [1, 1]", .error = ERR_SHAPE_MISMATCH},
    {"ResizeBilinear", {IMAGE}, .attrs = "'size': [0, 1]", .error = ERR_INVALID_ATTR},
    {"ResizeBilinear", {IMAGE}, .attrs = "'size': [1, 1], 'alignCorners': true, 'halfPixelCenters': true", .error = ERR_INVALID_ATTR},
    {"ResizeBilinearGrad", {ROW, WIDE}, SHAPED((1, 1, 3, 1), 1.5, 3.5, 10), SMOOTH},
    {"ResizeBilinearGrad", {ROW, WIDE}, .attrs = "'size': [1, 5]", .error = ERR_SHAPE_MISMATCH},
    {"ResizeNearestNeighbor", {ROW}, SHAPED((1, 1, 4, 1), 1, 1, 2, 6), "'size': [1, 4]", SMOOTH},
    {"ResizeNearestNeighbor", {ROW}, SHAPED((1, 1, 4, 1), 1, 2, 2, 6), "'size': [1, 4], 'halfPixelCenters': true"},
    {"ResizeNearestNeighbor", {WIDE}, SHAPED((1, 1, 3, 1), 1, 4, 8), "'size': [1, 3], 'alignCorners': true"},
    {"ResizeNearestNeighborGrad", {ROW, WIDE}, SHAPED((1, 1, 3, 1), 3, 4, 8), SMOOTH},
    {0},
};
// clang-format on

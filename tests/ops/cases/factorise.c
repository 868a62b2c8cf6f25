/* Small matrices, with values from JAX. Larger ones are in tests/ops/factorisations.c. */
#include "tests/ops/case.h"

#define POSITIVE "[[4, 2, -1], [2, 5, 1], [-1, 1, 3]]"
#define SYMMETRIC "[[0.5, 0.25, -0.25], [0.25, -0.5, 0.125], [-0.25, 0.125, 0]]"
#define GENERAL "[[1, 2, 0.5], [3, -1, 2], [-2, 4, 3]]"
#define TRIANGLES "[[2, 1, -1], [0.5, -3, 2], [1, 2, 4]]"
#define PAIR "[[[4, 1], [3, 5]], [[2, -1], [-1, 3]]]"
#define ONE_SINGULAR "[[[1, 2], [2, 4]], [[2, 0], [0, 4]]]"
#define SIDES "[[1, 2], [0, -1], [3, 0.5]]"
#define ROUNDED .slack = 1e-6

// clang-format off
const Case FACTORISE_CASES[] = {
    {"Cholesky", {POSITIVE}, "[[2, 0, 0], [1, 2, 0], [-0.5, 0.75, 1.4790199]]", BATCHED, ROUNDED,
     .gradients = {"[[0.22876962, 0.17891175, 0.27290199], [0.17891175, 0.20378993, 0.12322686], [0.27290199, 0.12322686, 0.3380617]]"}},
    {"Cholesky", {PAIR}, "[[[2, 0], [1, 2]], [[1.4142136, 0], [-0.70710678, 1.5811388]]]", SMOOTH},
    {"Cholesky", {"[[[1, 2], [2, 1]], [[4, 2], [2, 2]], [[1, 1], [1, 1]]]"}, "[[[NaN, 0], [NaN, NaN]], [[2, 0], [1, 1]], [[NaN, 0], [NaN, NaN]]]"},
    {"Cholesky", {"[[9]]"}, "[[3]]", .gradients = {"[[0.16666667]]"}},
    {"Cholesky", {EMPTY(2, 0, 0)}, EMPTY(2, 0, 0), .gradients = {EMPTY(2, 0, 0)}},
    {"Cholesky", {SIDES}, .error = ERR_SHAPE_MISMATCH},
    {"Cholesky", {"[4, 9]"}, .error = ERR_SHAPE_MISMATCH},

    {"Inverse", {GENERAL}, "[[0.34375, 0.125, -0.140625], [0.40625, -0.125, 0.015625], [-0.3125, 0.25, 0.21875]]", BATCHED, ROUNDED},
    {"Inverse", {PAIR}, "[[[0.29411765, -0.058823529], [-0.17647059, 0.23529412]], [[0.6, 0.2], [0.2, 0.4]]]", SMOOTH},
    {"Inverse", {"[[0, 2], [4, 0]]"}, "[[0, 0.25], [0.5, 0]]"},
    {"Inverse", {ONE_SINGULAR}, "[[[NaN, NaN], [NaN, NaN]], [[0.5, 0], [0, 0.25]]]"},
    {"Inverse", {"[[1, Infinity], [0, 1]]"}, "[[NaN, NaN], [NaN, NaN]]"},
    {"Inverse", {EMPTY(0, 0)}, EMPTY(0, 0)},
    {"Inverse", {SIDES}, .error = ERR_SHAPE_MISMATCH},

    {"Solve", {GENERAL, SIDES}, "[[-0.078125, 0.4921875], [0.453125, 0.9453125], [0.34375, -0.765625]]", BATCHED, ROUNDED},
    {"Solve", {GENERAL, "[1, -2, 3]"}, "[-0.328125, 0.703125, -0.15625]", SMOOTH, ROUNDED},
    {"Solve", {PAIR, "[1, -2]"}, "[[0.41176471, -0.64705882], [0.2, -0.6]]", SMOOTH},
    {"Solve", {PAIR, SHAPED((3, 1, 2, 1), 1, 2, 0, -1, 3, 1)},
     SHAPED((3, 2, 2, 1), 0.17647059, 0.29411765, 1, 1, 0.058823529, -0.23529412, -0.2, -0.4, 0.82352941, -0.29411765, 2, 1), SMOOTH, ROUNDED},
    {"Solve", {ONE_SINGULAR, "[1, 2]"}, "[[NaN, NaN], [0.5, 0.5]]"},
    {"Solve", {GENERAL, EMPTY(3, 0)}, EMPTY(3, 0), .gradients = {"[[0, 0, 0], [0, 0, 0], [0, 0, 0]]"}},
    {"Solve", {GENERAL, "[1, 2]"}, .error = ERR_SHAPE_MISMATCH},
    {"Solve", {PAIR, SHAPED((3, 2, 1), 1, 2, 0, -1, 3, 1)}, .error = ERR_SHAPE_MISMATCH},

    {"TriangularSolve", {TRIANGLES, SIDES}, "[[0.5, 1], [0.083333333, 0.5], [0.58333333, -0.375]]", BATCHED, ROUNDED,
     .gradients = {"[[-0.625, 0, 0], [0.25, 0.097222222, 0], [-0.375, -0.14583333, -0.052083333]]"}},
    {"TriangularSolve", {TRIANGLES, SIDES}, "[[0, 0.83333333], [0.5, 0.41666667], [0.75, 0.125]]", "'transpose': true", SMOOTH, ROUNDED},
    {"TriangularSolve", {TRIANGLES, SIDES}, "[[0.625, 0.85416667], [0.5, 0.41666667], [0.75, 0.125]]", "'lower': false", SMOOTH, ROUNDED},
    {"TriangularSolve", {TRIANGLES, SIDES}, "[[0.5, 1], [0.16666667, 0.66666667], [0.79166667, 0.041666667]]",
     "'lower': false, 'transpose': true", SMOOTH, ROUNDED},
    {"TriangularSolve", {"[[2, NaN], [1, 4]]", "[2, 9]"}, "[1, 2]", .gradients = {"[[-0.375, 0], [-0.25, -0.5]]"}},
    {"TriangularSolve", {"[[[1, 0], [1, 0]], [[1, 0], [1, 2]]]", "[1, 2]"}, "[[NaN, NaN], [1, 0.5]]"},

    {"LogDet", {GENERAL}, "3.4657359", .more = {"-1"}, BATCHED},
    {"LogDet", {PAIR}, "[2.8332133, 1.6094379]", .more = {"[1, 1]"}, SMOOTH},
    {"LogDet", {ONE_SINGULAR}, "[-Infinity, 2.0794415]", .more = {"[0, 1]"}},
    {"LogDet", {ONE_SINGULAR}, "[0, 1]", .output = 1, .gradients = {"[[[0, 0], [0, 0]], [[0, 0], [0, 0]]]"}},
    {"LogDet", {"[[1e30, 0], [0, -1e30]]"}, "138.15511", .more = {"-1"}},
    {"LogDet", {"[[1, 0], [NaN, 1]]"}, "NaN", .more = {"NaN"}},
    {"LogDet", {EMPTY(2, 0, 0)}, "[0, 0]", .more = {"[1, 1]"}},

    {"Eigh", {SYMMETRIC}, "[-0.61474919, -0.020020543, 0.63476973]", BATCHED, ROUNDED},
    {"Eigh", {SYMMETRIC}, "[[-0.27184568, 0.25455778, -0.92806264], [0.91546211, 0.36573126, -0.16783855], [-0.29669691, 0.89523236, 0.33246047]]",
     .output = 1, BATCHED, ROUNDED},
    {"Eigh", {PAIR}, "[[2.4384472, 6.5615528], [1.381966, 3.618034]]", SMOOTH, ROUNDED,
     .more = {"[[[-0.78820544, 0.61541221], [0.61541221, 0.78820544]], [[-0.85065081, -0.52573111], [-0.52573111, 0.85065081]]]"}},
    {"Eigh", {"[[2, 0], [0, 2]]"}, "[2, 2]", .gradients = {"[[1, 0], [0, 1]]"}},
    {"Eigh", {"[[[1, NaN], [0, 1]], [[3, 0], [0, 2]]]"}, "[[NaN, NaN], [2, 3]]", .more = {"[[[NaN, NaN], [NaN, NaN]], [[0, 1], [1, 0]]]"}},
    {"Eigh", {EMPTY(2, 0, 0)}, EMPTY(2, 0), .more = {EMPTY(2, 0, 0)}},
    {0},
};
// clang-format on

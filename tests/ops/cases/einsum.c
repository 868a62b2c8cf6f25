#include "tests/ops/case.h"

// clang-format off
#define MATRIX "[[1, 2, 3], [4, 5, 6]]"
#define SQUARE "[[1, 2], [3, 4]]"
#define EQUATION(text) "'equation': '" text "'"

const Case EINSUM_CASES[] = {
    {"Einsum", {SQUARE, MATRIX}, "[[9, 19], [12, 26], [15, 33]]", EQUATION("ij,jk->ki"), BATCHED},
    {"Einsum", {"[1, -1]", SQUARE, "[2, 0.5]"}, "-5", EQUATION("i, ij, j ->"), SMOOTH},
    {"Einsum", {SQUARE}, "5", EQUATION("ii"), SMOOTH},
    {"Einsum", {"[[[1, 2], [3, 4]], [[5, 6], [7, 8]]]"}, "[[1, 6], [3, 8]]", EQUATION("iji->ji")},
    {"Einsum", {"[[[1, 2], [3, 4]], [[5, 6], [7, 8]]]"}, "[1, 8]", EQUATION("iii->i")},
    {"Einsum", {MATRIX}, "[[1, 4], [2, 5], [3, 6]]", EQUATION("ba")},
    {"Einsum", {MATRIX, "[1, 2]"}, "[21, 42]", EQUATION("ij,k->k"), .gradients = {"[[3, 3, 3], [3, 3, 3]]", "[21, 21]"}},
    {"Einsum", {"[[[1, 2]], [[3, 4]]]", "[[1, 0], [1, 1], [0, 2]]"}, "[[1, 3, 4], [3, 7, 8]]", EQUATION("...i,...i->...")},
    {"Einsum", {"[[1], [2]]", MATRIX}, "[6, 30]", EQUATION("ij,ij->i"), .gradients = {"[[6], [15]]"}},
    {"Einsum", {"2", "[1, 2]"}, "[2, 4]", EQUATION(",i")},
    {"Einsum", {INT([4097, 1]), INT([4097, 2])}, INT(16785411), EQUATION("i,i")},
    {"Einsum", {EMPTY(2, 0), "[]"}, "[0, 0]", EQUATION("ij,j")},
    {"Einsum", {MATRIX, MATRIX}, .attrs = EQUATION("ij,jk"), .error = ERR_SHAPE_MISMATCH},
    {"Einsum", {MATRIX}, .attrs = EQUATION("ii"), .error = ERR_SHAPE_MISMATCH},
    {"Einsum", {MATRIX}, .attrs = EQUATION("ijk"), .error = ERR_SHAPE_MISMATCH},
    {"Einsum", {MATRIX}, .attrs = EQUATION("ij,jk"), .error = ERR_INVALID_ATTR},
    {"Einsum", {MATRIX}, .attrs = EQUATION("ij->k"), .error = ERR_INVALID_ATTR},
    {"Einsum", {MATRIX}, .attrs = EQUATION("ij->ii"), .error = ERR_INVALID_ATTR},
    {"Einsum", {MATRIX}, .attrs = EQUATION("ij-"), .error = ERR_INVALID_ATTR},
    {"Einsum", {MATRIX}, .attrs = EQUATION("i2"), .error = ERR_INVALID_ATTR},
    {0},
};
// clang-format on

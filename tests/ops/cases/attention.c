#include "tests/ops/case.h"

// clang-format off
/* Under this scale the first query weights the keys 1 to 1, and the second 1 to 3. */
#define LN_3 "'scale': 1.0986123"
#define HEAD(...) SHAPED((1, 1, 2, 1), __VA_ARGS__)
#define ONE(x) SHAPED((1, 1, 1, 1), x)
#define QKV HEAD(0, 1), HEAD(0, 1), HEAD(4, 8)

const Case ATTENTION_CASES[] = {
    {"Attention", {QKV}, HEAD(6, 7), LN_3, SMOOTH},
    {"Attention", {QKV}, SHAPED((1, 1, 2, 2), 0.5, 0.5, 0.25, 0.75), LN_3 ", 'qk_matmul_output_mode': 3", .output = 3},
    {"Attention", {QKV}, HEAD(4, 7), LN_3 ", 'isCausal': true", SMOOTH},
    {"Attention", {QKV}, HEAD(4, 6), "'is_causal': 1, 'softcap': 1e-9"},
    {"Attention", {QKV, "[[false, true], [true, true]]"}, HEAD(8, 7), LN_3},
    {"Attention", {QKV, "[1.0986123, 0]"}, HEAD(5, 6), LN_3, SMOOTH},
    {"Attention", {QKV, INT([1])}, HEAD(4, 4), .arguments = "'a', 'b', 'c', null, null, null, 'd'"},
    {"Attention", {ONE(1), ONE(1), ONE(8), "[true]", ONE(0), ONE(4)}, ONE(7), LN_3 ", 'isCausal': true", .more = {HEAD(0, 1), HEAD(4, 8)}},
    {"Attention", {"[[[0, 1]]]", "[[[0], [1]]]", "[[[4], [8]]]"}, "[[[6, 7]]]", LN_3 ", 'qNumHeads': 2, 'kvNumHeads': 1", SMOOTH},
    {"Attention", {"[[[1]]]", "[[[1]]]", "[[[1]]]"}, .error = ERR_INVALID_REQUEST},
    {"Attention", {"[[[1]]]", "[[[1]]]", "[[[1]]]"}, .attrs = "'qNumHeads': 2, 'kvNumHeads': 1", .error = ERR_SHAPE_MISMATCH},
    {"Attention", {HEAD(0, 1), HEAD(0, 1), ONE(4)}, .error = ERR_SHAPE_MISMATCH},
    {"Attention", {QKV, "[true, true, true]"}, .error = ERR_SHAPE_MISMATCH},
    {"Attention", {QKV}, .attrs = "'qkMatmulOutputMode': 4", .error = ERR_INVALID_ATTR},
    {0},
};
// clang-format on

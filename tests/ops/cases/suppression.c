#include "tests/ops/case.h"

// clang-format off
/* The first two overlap by 1 / 7 of their union. The third is apart, and has its corners swapped. */
#define BOXES "[[0, 0, 2, 2], [1, 1, 3, 3], [9, 9, 8, 8]]"
#define SCORES "[0.75, 1, 0.25]"

const Case SUPPRESSION_CASES[] = {
    {"NonMaxSuppressionV3", {BOXES, SCORES}, INT([1, 0, 2]), "'maxOutputSize': 5"},
    {"NonMaxSuppressionV3", {BOXES, SCORES}, INT([1, 2]), "'maxOutputSize': 5, 'iouThreshold': 0.14"},
    {"NonMaxSuppressionV3", {BOXES, SCORES}, INT([1, 0]), "'maxOutputSize': 5, 'scoreThreshold': 0.25"},
    {"NonMaxSuppressionV3", {BOXES, "[NaN, 1, 1]"}, INT([1]), "'maxOutputSize': 1"},
    {"NonMaxSuppressionV3", {EMPTY(0, 4), "[]"}, EMPTY_INT(0), "'maxOutputSize': 5"},
    {"NonMaxSuppressionV3", {BOXES, "[1, 2]"}, .attrs = "'maxOutputSize': 5", .error = ERR_SHAPE_MISMATCH},
    {"NonMaxSuppressionV3", {BOXES, SCORES}, .attrs = "'maxOutputSize': 5, 'iouThreshold': 2", .error = ERR_INVALID_ATTR},
    {"NonMaxSuppressionV4", {BOXES, SCORES}, INT([1, 2, 0, 0]), "'maxOutputSize': 4, 'iouThreshold': 0.1, 'padToMaxOutputSize': true", .more = {INT(2)}},
    {"NonMaxSuppressionV4", {BOXES, SCORES}, INT([0, 0]), "'maxOutputSize': 2, 'scoreThreshold': 2, 'padToMaxOutputSize': true", .more = {INT(0)}},
    {"NonMaxSuppressionV5", {BOXES, SCORES}, INT([1, 2]), "'maxOutputSize': 5, 'iouThreshold': 0.1", .more = {"[1, 0.25]"}},
    /* 0.75 exp(-1 / 49) */
    {"NonMaxSuppressionV5", {BOXES, SCORES}, "[1, 0.73484901, 0.25]", "'maxOutputSize': 5, 'softNmsSigma': 0.5", .output = 1, SMOOTH},
    /* The first box's score falls behind the third's. */
    {"NonMaxSuppressionV5", {BOXES, SCORES}, INT([1, 2, 0]), "'maxOutputSize': 5, 'softNmsSigma': 0.005"},
    {0},
};
// clang-format on

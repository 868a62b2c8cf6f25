/* Complex numbers and short transforms. Long ones are in tests/ops/transforms.c. */
#include "tests/ops/case.h"

// clang-format off
#define FROM_PARTS .nodes = NODE(z, Complex, "'a', 'b'"), .arguments = "'z'"

const Case FOURIER_CASES[] = {
    {"Complex", {"[1, 2]", "3"}, COMPLEX64([1, 3, 2, 3]), SMOOTH},
    {"Complex", {"[1, 2]", "[1, 2, 3]"}, .error = ERR_SHAPE_MISMATCH},
    {"Complex", {COMPLEX64([1, 2]), "[1]"}, .error = ERR_DTYPE_MISMATCH},
    {"Real", {"[1, 2]", "[3, 4]"}, "[1, 2]", FROM_PARTS, SMOOTH},
    {"Real", {INT([5])}, "[5]"},
    {"Imag", {"[1, 2]", "[3, 4]"}, "[3, 4]", FROM_PARTS, SMOOTH},
    {"Imag", {"[5]"}, "[0]"},
    {"ComplexAbs", {"[3, -5]", "[4, 12]"}, "[5, 13]", FROM_PARTS, SMOOTH},
    {"ComplexAbs", {"[3e30, 0]", "[4e30, 0]"}, "[5e30, 0]", FROM_PARTS, .gradients = {"[0.6, 0]", "[0.8, 0]"}},

    {"FFT", {"[1, 2, 0, -1]", "[0, 1, 0, 0]"}, COMPLEX64([2, 1, 2, -3, 0, -1, 0, 3]), FROM_PARTS, .slack = 1e-6, BATCHED},
    {"FFT", {"[[1], [2]]"}, COMPLEX64([[[1, 0]], [[2, 0]]])},
    {"FFT", {"[]"}, COMPLEX64([])},
    {"FFT", {"1"}, .error = ERR_SHAPE_MISMATCH},
    {"IFFT", {"[2, 2, 0, 0]", "[1, -3, -1, 3]"}, COMPLEX64([1, 0, 2, 1, 0, 0, -1, 0]), FROM_PARTS, .slack = 1e-6, SMOOTH},
    {0},
};
// clang-format on

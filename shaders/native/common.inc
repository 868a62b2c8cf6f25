// What the kernels in a file share.

// As in GLSL, p holds the sizes, offsets and constants that stay out of the text.
typedef struct {
    int x, y, z, w;
} Parameters;

// No tensor is both read and written, so no pass of such a loop depends on another. Unrolling one
// first would hide it from the vectoriser.
#ifdef __clang__
#define VECTORISED _Pragma("clang loop vectorize(assume_safety) interleave_count(1) unroll(disable)")
#else
#define VECTORISED _Pragma("GCC ivdep") _Pragma("GCC unroll 1")
#endif
#define UNROLLED _Pragma("GCC unroll 16")

FN int min(int a, int b)
{
    return a < b ? a : b;
}

FN int max(int a, int b)
{
    return a > b ? a : b;
}

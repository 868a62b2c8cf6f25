// What every native kernel starts from. A kernel computes the items from `begin` to before `end`.

// A local copy of the arguments, which the compiler keeps in registers. As in GLSL, p holds the
// sizes, offsets and constants that stay out of the text.
typedef struct {
    int x, y, z, w;
} Parameters;

typedef struct {
    void *t[OPERAND_COUNT];
    Parameters parameters[PARAMETER_VECTORS];
} Operands;

FN Operands gather_operands(void *const *tensors, const Parameters *parameters)
{
    Operands operands;
    _Pragma("GCC unroll 16") for (int i = 0; i < OPERAND_COUNT; i++) operands.t[i] = tensors[i];
    _Pragma("GCC unroll 64") for (int i = 0; i < PARAMETER_VECTORS; i++) operands.parameters[i] = parameters[i];
    return operands;
}

#define p operands.parameters
#define OPERANDS const Operands operands,
#define KERNEL                                                                                     \
    FN void run(OPERANDS int begin, int end);                                                      \
    void kernel(void *const *tensors, const Parameters *parameters, int begin, int end)            \
    {                                                                                              \
        run(gather_operands(tensors, parameters), begin, end);                                     \
    }                                                                                              \
    FN void run(OPERANDS int begin, int end)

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

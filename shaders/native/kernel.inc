// What every native kernel starts from. A kernel computes the items from `begin` to before `end`.

// A local copy of the arguments, which the compiler keeps in registers.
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

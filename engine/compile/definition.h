/* The one definition of a kernel: a skeleton, and the straight-line routines that it calls. It is
 * printed as GLSL or as C (source.h), or is interpreted. The routine of y = exp(x) + b, for b along
 * the rows of x, is:
 *
 *     1  ROUTINE  void compute(int row, int lane)
 *     2  ARGUMENT row          7  LOAD  operand 0 at 6        11  CALL   add of 8 and 10
 *     3  ARGUMENT lane         8  CALL  exp of 7              12  STORE  11 to operand 2 at 6
 *     4  PARAMETER, the width  9  TERM  3                     13  RETURN
 *     5  TERM  2 * 4          10  LOAD  operand 1 at 9
 *     6  TERM  5 + 3
 *
 * A definition holds no pointers, so its bytes are its key in every cache. */
#pragma once

#include "engine/graph/function.h"

/* Of any kernel, and of one that loops over its elements and so keeps their addresses in registers.
 */
enum { MAX_BINDINGS = 48, MAX_LOOP_BINDINGS = 16 };

typedef enum { LANGUAGE_GLSL, LANGUAGE_C } Language;

/* The value of an earlier instruction, by its number. 0 is none. */
typedef int32_t Ref;

typedef enum {
    DO_ROUTINE,   /* begins one, whose signature is the string `detail` */
    DO_ARGUMENT,  /* number `variant`, whose name is that string */
    DO_NUMBER,    /* the int `detail`, or a zero of any other dtype */
    DO_PARAMETER, /* number `detail`, and for 64 bits the next one too */
    DO_TERM, /* a + b * c of ints, where a missing a is 0 and a missing c is 1. c is a constant. */
    DO_NAME, /* a, computed only once */
    DO_QUOTIENT, /* a / b, */
    DO_REST,     /* a % b */
    DO_BELOW,    /* and the condition a < b, all unsigned */
    DO_NONZERO,  /* the condition a != 0 */
    DO_BOTH,     /* the condition a and b */
    DO_PICK,     /* b if a, else c */
    DO_CALL, /* the function `detail` of a and b. With `variant`, it rounds as it would alone. */
    DO_MULTIPLY_ADD, /* a * b + c, which may round once. c may be missing. */
    DO_LOAD,         /* element a of operand `detail`. With a condition b, that or else c. */
    DO_STORE,        /* c to element a of that operand, if any condition b holds */
    DO_RETURN,       /* ends the routine, with any a */
    /* GLSL alone has these. In the string `detail`, each $ is the next input and # its own name. */
    DO_EXPRESSION,
    DO_STATEMENT,
} Action;

typedef struct {
    uint8_t action;
    uint8_t dtype, operands; /* of its value, and of a CALL's inputs. Never narrow, nor bool. */
    uint8_t variant;
    int32_t detail;
    Ref in[4]; /* a, b, c and d */
} Instruction;

/* Strings follow the instructions, and are named by their offsets. */
typedef struct {
    int32_t language, texel_reads;
    int32_t macros;          /* the lines that define the skeleton's sizes */
    int32_t skeleton, entry; /* files under shaders/. The first may be empty. */
    int32_t operand_count, instruction_count;
    struct {
        uint8_t dtype, written, wide, unused;
    } operands[MAX_BINDINGS];
    Instruction instructions[];
} KernelDefinition;

static inline const char *definition_string(const KernelDefinition *definition, int32_t offset)
{
    return (const char *)(definition->instructions + definition->instruction_count) + offset;
}

/* The sizes that a native skeleton has as macros, for the interpreter. Those in shaders/native/
 * explain them. */
typedef struct {
    enum {
        SKELETON_MAP,
        SKELETON_FOLD,
        SKELETON_ROW,
        SKELETON_PRODUCT,
        SKELETON_PAIRED,
        SKELETON_MERGE
    } skeleton;
    DType dtype; /* of totals or sums */
    union {
        struct {
            int run, stretch, terms;
            Function function;
            Scalar identity;
        } sweep;
        struct {
            int batches, rows, columns, depth, part_depth, a_run;
            int tile_rows, tiles, width, panels, blocks, block_panels;
            int a_slot, b_slot; /* the first is -1 if there is no a_start() */
            bool of_bytes;
        } product;
        struct {
            int entries, length, run, merged_length, merged_run, pairs, stretch, stretches;
        } merge;
    };
} Layout;

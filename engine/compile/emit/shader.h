/* A kernel while it is being written: its operands, its parameters, and the generated functions
 * that a skeleton from shaders/ will call. */
#pragma once

#include "engine/base/table.h"
#include "engine/base/text.h"
#include "engine/compile/passes/fuse.h"

typedef struct {
    const Node *node;
    bool written, wide;
} Operand;

typedef struct Shader Shader;

/* What differs between the languages of kernels. */
typedef struct {
    void (*write)(Shader *shader);            /* ends in shader_finish() */
    void (*open)(Shader *shader, Text *text); /* adds what comes before the functions */
    bool passes_operands; /* to each function as an argument, where GLSL has globals */
    bool wide_subscripts; /* as in Code */
} KernelWriter;

struct Shader {
    Scope *scope;
    const KernelWriter *writer;
    const Target *target;
    const Fusion *fusion;
    const Group *group;

    LIST(Operand) operands;
    LIST(int32_t) parameters;
    Table named_parameters;
    Text definitions, functions;
    bool uses_64_bits;

    LIST(const char *) origins;
    const char *kind;
    const char *source;
    int groups, instructions;
    double flops;
};

Shader *shader_create(Scope *scope, const KernelWriter *writer, const Target *target,
                      const Fusion *fusion, const Group *group);
/* An empty one for the same group, to try out a way of writing it. */
Shader *shader_for_trial(const Shader *shader);

/* The node's binding number. Generated code reaches it as read_N(i), write_N(i, x) and, once it is
 * marked wide, read4_N(i / 4) and write4_N(i / 4, vector). */
int shader_operand(Shader *shader, const Node *node, bool written, bool wide);
/* An int expression for a value that stays out of the text. Asking again with the same `owner`
 * gives the same parameter, unless that is NULL. */
const char *shader_parameter(Shader *shader, const void *owner, int32_t value);
/* Notes that the kernel computes this node. */
void shader_cover(Shader *shader, const Node *node);
/* A macro for the skeleton, with its value in the text or in a parameter. */
void shader_define(Shader *shader, const char *name, int value);
void shader_define_parameter(Shader *shader, const char *name, int value);

/* Assembles the source. `skeleton`, which may be NULL, and `entry` name files under shaders/. */
void shader_finish(Shader *shader, int group_size, int64_t groups, const char *skeleton,
                   const char *entry);

const char *scalar_type(DType dtype);
const char *vector_type(DType dtype);

/* A kernel while it is being written: its operands, its parameters, and the routines that a
 * skeleton from shaders/ will call. */
#pragma once

#include "engine/compile/emit/listing.h"
#include "engine/compile/passes/fuse.h"

typedef struct {
    const Node *node;
    bool written, wide;
} Operand;

typedef struct {
    Scope *scope;
    const Target *target;
    const Fusion *fusion;
    const Group *group;

    Listing listing;
    LIST(Operand) operands;
    Text macros;
    Layout layout;

    LIST(const Node *) covered; /* some more than once */
    const char *kind;
    const KernelDefinition *definition;
    size_t definition_bytes;
    int groups, instructions;
    double flops;
} Shader;

Shader *shader_create(Scope *scope, const Target *target, const Fusion *fusion, const Group *group,
                      bool any_size);
/* An empty one for the same group, to try out a way of writing it. */
Shader *shader_for_trial(const Shader *shader);

/* The node's binding number. Once it is marked wide, GLSL reaches it as read4_N(i / 4) and
 * write4_N(i / 4, vector). */
int shader_operand(Shader *shader, const Node *node, bool written, bool wide);
/* Notes that the kernel computes this node. */
void shader_cover(Shader *shader, const Node *node);
/* A macro for the skeleton, with its value in the text, in a parameter, or there only if the kernel
 * is for any size. */
void shader_define(Shader *shader, const char *name, int value);
void shader_define_parameter(Shader *shader, const char *name, int value);
void shader_define_size(Shader *shader, const char *name, int value);
/* A declaration in GLSL, between routines. */
void shader_declare(Shader *shader, const char *declaration);
/* An expression for a new parameter, for use in a macro. */
const char *shader_constant(Shader *shader, DType dtype, Scalar value);

/* Assembles the definition. `skeleton`, which may be empty, and `entry` name files under shaders/.
 */
void shader_finish(Shader *shader, int group_size, int64_t groups, const char *skeleton,
                   const char *entry);

/* Writes the fused arithmetic of a kernel as straight-line functions.
 *
 * Code is scalar: a kernel asks for several elements, and loads that fall in one vector become one
 * load. Every read is clamped to its tensor unless it provably lies inside, so a kernel may
 * compute elements past the end as long as it does not store them. Native kernels ask for one
 * element, never one past the end, and leave the vectors to the C compiler. */
#pragma once

#include "engine/compile/emit/index.h"
#include "engine/compile/emit/shader.h"

typedef struct {
    Scope *scope;
    Shader *shader;
    const char *name;
    Code code;
    Table values, vectors; /* variable names, by node and position */
    Table offsets, lookups, mapped;
} Emitter;

Emitter *emit_begin(Shader *shader, const char *signature);
/* `result` is NULL in a void function. */
void emit_end(Emitter *e, const char *result);

/* An int argument of the function, in [0, count). */
const Index *emit_argument(Emitter *e, const char *name, int64_t count);
/* A number that stays out of the shader's text, though its lane is known. */
const Index *emit_offset(Emitter *e, const void *owner, int64_t value);
/* The condition index < size, or NULL if it always holds. */
const char *emit_below(Emitter *e, const Index *index, const char *size_text, int64_t size);
const char *emit_constant(Emitter *e, const void *owner, DType dtype, Scalar value);
/* In C, the element whose bits are these two expressions. The second is unused for 32 bits. */
const char *emit_from_words(Scope *scope, DType dtype, const char *low, const char *high);
const char *emit_zero(DType dtype);
/* `value` if the condition holds or is NULL. */
const char *emit_choice(Emitter *e, DType dtype, const char *condition, const char *value,
                        const char *otherwise);
const char *emit_call(Emitter *e, Function function, DType operands, const char *a, const char *b);
const char *emit_vector(Emitter *e, DType dtype, const char *const lanes[4]);

/* The element of a node at a row-major position. */
const char *emit_value(Emitter *e, const Node *node, const Index *position);
/* The element of x that `map` gives for a point of its loop space. */
const char *emit_mapped(Emitter *e, const Node *x, const IndexMap *map, const Index *const *point,
                        Scalar fill, const void *owner);
/* Supplies an element that the skeleton computed. With no position, it is the only one read. */
void emit_bind(Emitter *e, const Node *node, const Index *position, const char *value);

/* Up to four elements to store. A lane with a guard is stored only if that holds. */
typedef struct {
    const Index *position[4];
    const char *guard[4];
} Lanes;

/* Elements 4 item to 4 item + 3. Tensors are padded to whole vectors, so they need no guards. */
Lanes emit_item(Emitter *e, const Index *item);
/* Computes and stores the members of the kernel's group. */
void emit_results(Emitter *e, const Lanes *lanes);
/* The same for some of them. */
void emit_members(Emitter *e, NodeList members, const Lanes *lanes);

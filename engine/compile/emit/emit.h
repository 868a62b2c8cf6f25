/* Writes the fused arithmetic of a kernel as straight-line routines.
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
    const char *signature;
    Code code;
    Table values, vectors; /* by node and position */
    Table offsets, lookups, mapped;
} Emitter;

Emitter *emit_begin(Shader *shader, const char *signature);
/* `result` is 0 in a void routine. */
void emit_end(Emitter *e, Ref result);

/* An argument of the routine, by its name in the signature. The first is an int in [0, count). */
const Index *emit_argument(Emitter *e, const char *name, int64_t count);
Ref emit_given(Emitter *e, const char *name, DType dtype);
/* An index as a variable of its own, which is known to lie in [0, count). */
const Index *emit_named(Emitter *e, const Index *index, int64_t count);
/* A number that stays out of the shader's text, though its lane is known. */
const Index *emit_offset(Emitter *e, const void *owner, int64_t value);
/* A value that stays out of the text. Those of one `owner` are the same, unless that is NULL. */
Ref emit_constant(Emitter *e, const void *owner, DType dtype, Scalar value);
Ref emit_parameter(Emitter *e, const void *owner, int value);
Ref emit_zero(Emitter *e, DType dtype);

/* Conditions. 0 stands for one that always holds. */

/* index < size. `limit` holds the size, or if it is 0 is made here. */
Ref emit_below(Emitter *e, const Index *index, Ref limit, int64_t size);
/* The same for a lane of a vector that begins below the limit. */
Ref emit_lane_below(Emitter *e, const Index *index, Ref limit, int64_t size);
Ref emit_nonzero(Emitter *e, Ref value);
Ref emit_both(Emitter *e, Ref a, Ref b);

Ref emit_choice(Emitter *e, DType dtype, Ref condition, Ref value, Ref otherwise);
Ref emit_call(Emitter *e, Function function, DType operands, Ref a, Ref b);
/* These three write GLSL, as DO_STATEMENT and DO_EXPRESSION explain. */
Ref emit_statement(Emitter *e, const char *format, Ref a, Ref b);
Ref emit_vector(Emitter *e, DType dtype, const Ref lanes[4]);
Ref emit_lane(Emitter *e, Ref vector, int lane);
/* The lanes of an argument that is a vector. */
void emit_given_lanes(Emitter *e, const char *name, Ref lanes[4]);

/* The element of a node at a row-major position. */
Ref emit_value(Emitter *e, const Node *node, const Index *position);
/* The index along a source axis of a map, before its division and with this offset. */
const Index *emit_source_index(Emitter *e, const IndexMap *map, int axis, const Index *const *point,
                               int offset);
/* The element of x that `map` gives for a point of its loop space. */
Ref emit_mapped(Emitter *e, const Node *x, const IndexMap *map, const Index *const *point,
                Scalar fill, const void *owner);
/* Supplies an element that the skeleton computed. With no position, it is the only one read. */
void emit_bind(Emitter *e, const Node *node, const Index *position, Ref value);

/* Up to four elements to store. A lane with a guard is stored only if that holds. */
typedef struct {
    const Index *position[4];
    Ref guard[4];
} Lanes;

/* Elements 4 item to 4 item + 3. Tensors are padded to whole vectors, so they need no guards. */
Lanes emit_item(Emitter *e, const Index *item);
/* Computes and stores the members of the kernel's group. */
void emit_results(Emitter *e, const Lanes *lanes);
/* The same for some of them. */
void emit_members(Emitter *e, NodeList members, const Lanes *lanes);

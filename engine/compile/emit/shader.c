/* All that the compiler knows of the two dialects is here and in shaders/. */
#include "engine/compile/emit/shader.h"

#include "engine/compile/emit/library.h"

#include <assert.h>
#include <string.h>

const char *scalar_type(DType dtype)
{
    return dtype == DT_FLOAT32 ? "float" : "int";
}

const char *vector_type(DType dtype)
{
    return dtype == DT_FLOAT32 ? "vec4" : "ivec4";
}

Shader *shader_create(Scope *scope, const Target *target, const Fusion *fusion, const Group *group)
{
    Shader *shader = NEW(scope, Shader, 1);
    *shader = (Shader){.scope = scope, .target = target, .fusion = fusion, .group = group};
    shader->named_parameters.scope = shader->definitions.scope = shader->functions.scope = scope;
    shader_parameter(shader, NULL, 0); /* the zero behind keep() */
    return shader;
}

int shader_operand(Shader *shader, const Node *node, bool written, bool wide)
{
    int slot = 0;
    while (slot < shader->operands.count && shader->operands.at[slot].node != node)
        slot++;
    if (slot == shader->operands.count)
        PUSH(shader->scope, shader->operands, (Operand){node, written, false});
    shader->operands.at[slot].wide |= wide;
    assert(slot < shader->target->bindings && shader->operands.at[slot].written == written);
    return slot;
}

const char *shader_parameter(Shader *shader, const void *owner, int32_t value)
{
    TableEntry *entry = table_entry(&shader->named_parameters, &owner, sizeof owner);
    if (!owner || !entry->value) {
        int slot = shader->parameters.count;
        PUSH(shader->scope, shader->parameters, value);
        entry->value = scope_printf(shader->scope, "p[%d].%c", slot / 4, "xyzw"[slot % 4]);
    }
    return entry->value;
}

void shader_cover(Shader *shader, const Node *node)
{
    bool known = !node->origin || node->inputs == 0;
    for (int i = 0; i < shader->origins.count && !known; i++)
        known = !strcmp(shader->origins.at[i], node->origin);
    if (!known)
        PUSH(shader->scope, shader->origins, node->origin);
}

void shader_define(Shader *shader, const char *name, int value)
{
    text_printf(&shader->definitions, "#define %s %d\n", name, value);
}

void shader_define_parameter(Shader *shader, const char *name, int value)
{
    text_printf(&shader->definitions, "#define %s %s\n", name,
                shader_parameter(shader, NULL, value));
}

static void declare_operand(const Shader *shader, Text *text, int slot)
{
    const Operand *operand = &shader->operands.at[slot];
    DType dtype = operand->node->dtype;
    const char *element;
    if (!operand->written && shader->target->texel_reads) {
        text_printf(text, "layout(binding = %d) uniform highp %ssamplerBuffer t%d;\n", slot,
                    dtype == DT_FLOAT32 ? "" : "i", slot);
        element =
            scope_printf(shader->scope, "texelFetch(t%d, i)%s", slot, operand->wide ? "" : ".x");
    } else {
        text_printf(text, "layout(std430, binding = %d) restrict %s buffer T%d { %s t%d[]; };\n",
                    slot, operand->written ? "writeonly" : "readonly", slot,
                    operand->wide ? vector_type(dtype) : scalar_type(dtype), slot);
        element = scope_printf(shader->scope, "t%d[i]", slot);
    }
    const char *width = operand->wide ? "4" : "";
    if (operand->written)
        text_printf(text, "#define write%s_%d(i, x) %s = (x)\n", width, slot, element);
    else
        text_printf(text, "#define read%s_%d(i) %s\n", width, slot, element);
    if (operand->wide && !operand->written)
        text_printf(text, "#define read_%d(i) read4_%d((i) >> 2)[(i) & 3]\n", slot, slot);
}

static void open_glsl(Shader *shader, Text *text)
{
    shader_define(shader, "EXACT_DIVISION", shader->target->exact_division);
    text_add(text, "#version 310 es\n");
    if (shader->target->texel_reads)
        text_add(text, "#extension GL_EXT_texture_buffer : require\n");
    text_add(text, text_string(&shader->definitions));
    text_add(text, "layout(local_size_x = GROUP_SIZE) in;\n");
    text_add(text, library_file("dialect.glsl"));
    for (int slot = 0; slot < shader->operands.count; slot++)
        declare_operand(shader, text, slot);
}

static void open_native(Shader *shader, Text *text)
{
    shader_define(shader, "OPERAND_COUNT", shader->operands.count);
    shader_define(shader, "VECTOR_LANES", shader->target->vector_lanes);
    text_add(text, text_string(&shader->definitions));
    text_add(text, library_file("native/dialect.h"));
    text_add(text, library_file("native/kernel.inc"));
    for (int slot = 0; slot < shader->operands.count; slot++) {
        const Operand *operand = &shader->operands.at[slot];
        text_printf(text,
                    operand->written ? "#define write_%d(i, x) ((%s *)operands.t[%d])[i] = (x)\n"
                                     : "#define read_%d(i) ((const %s *)operands.t[%d])[i]\n",
                    slot, scalar_type(operand->node->dtype), slot);
    }
}

void shader_finish(Shader *shader, int group_size, int64_t groups, const char *skeleton,
                   const char *entry)
{
    while (shader->parameters.count % 4)
        shader_parameter(shader, NULL, 0);
    shader_define(shader, "GROUP_SIZE", group_size);
    shader_define(shader, "PARAMETER_VECTORS", shader->parameters.count / 4);

    Text text = {.scope = shader->scope};
    (shader->target->native ? open_native : open_glsl)(shader, &text);
    library_add_functions(&text, text_string(&shader->functions));
    text_add(&text, text_string(&shader->functions));
    text_add(&text, skeleton ? library_file(skeleton) : "");
    text_add(&text, library_file(entry));
    shader->source = text_string(&text);
    shader->groups = (int)groups;
}

#include "engine/compile/emit/shader.h"

#include "engine/compile/emit/library.h"

#include <assert.h>
#include <string.h>

const char *scalar_type(DType dtype)
{
    return dtype_is_64(dtype)      ? dtype_name(DTYPES[dtype].held_as)
           : dtype_is_float(dtype) ? "float"
                                   : "int";
}

const char *vector_type(DType dtype)
{
    return dtype_is_float(dtype) ? "vec4" : "ivec4";
}

Shader *shader_create(Scope *scope, const KernelWriter *writer, const Target *target,
                      const Fusion *fusion, const Group *group)
{
    Shader *shader = NEW(scope, Shader, 1);
    *shader = (Shader){
        .scope = scope, .writer = writer, .target = target, .fusion = fusion, .group = group};
    shader->named_parameters.scope = shader->definitions.scope = shader->functions.scope = scope;
    shader_parameter(shader, NULL, 0); /* the zero behind keep() */
    return shader;
}

Shader *shader_for_trial(const Shader *shader)
{
    return shader_create(shader->scope, shader->writer, shader->target, shader->fusion,
                         shader->group);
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

void shader_finish(Shader *shader, int group_size, int64_t groups, const char *skeleton,
                   const char *entry)
{
    while (shader->parameters.count % 4)
        shader_parameter(shader, NULL, 0);
    shader_define(shader, "GROUP_SIZE", group_size);
    shader_define(shader, "PARAMETER_VECTORS", shader->parameters.count / 4);

    Text text = {.scope = shader->scope};
    shader->writer->open(shader, &text);
    library_add_functions(&text, text_string(&shader->functions));
    text_add(&text, text_string(&shader->functions));
    text_add(&text, skeleton ? library_file(skeleton) : "");
    text_add(&text, library_file(entry));
    shader->source = text_string(&text);
    shader->groups = (int)groups;
}

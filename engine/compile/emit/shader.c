#include "engine/compile/emit/shader.h"

#include <assert.h>
#include <string.h>

Shader *shader_create(Scope *scope, const Target *target, const Fusion *fusion, const Group *group,
                      bool any_size)
{
    return scope_copy(
        scope,
        &(Shader){scope, target, fusion, group, listing_create(scope, any_size), .macros = {scope}},
        sizeof(Shader));
}

Shader *shader_for_trial(const Shader *shader)
{
    return shader_create(shader->scope, shader->target, shader->fusion, shader->group,
                         shader->listing.any_size);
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

void shader_cover(Shader *shader, const Node *node)
{
    if (node->inputs)
        PUSH(shader->scope, shader->covered, node);
}

void shader_define(Shader *shader, const char *name, int value)
{
    text_printf(&shader->macros, "#define %s %d\n", name, value);
}

const char *shader_constant(Shader *shader, DType dtype, Scalar value)
{
    return parameter_text(shader->scope, dtype,
                          listing_parameter(&shader->listing, NULL, dtype, value));
}

void shader_define_parameter(Shader *shader, const char *name, int value)
{
    text_printf(&shader->macros, "#define %s %s\n", name,
                shader_constant(shader, DT_INT32, (Scalar){.i = value}));
}

void shader_define_size(Shader *shader, const char *name, int value)
{
    (shader->listing.any_size ? shader_define_parameter : shader_define)(shader, name, value);
}

void shader_declare(Shader *shader, const char *declaration)
{
    listing_add(&shader->listing, (Instruction){DO_STATEMENT, .detail = listing_string(
                                                                  &shader->listing, declaration)});
}

void shader_finish(Shader *shader, int group_size, int64_t groups, const char *skeleton,
                   const char *entry)
{
    Listing *listing = &shader->listing;
    while (listing->parameters.count % 4)
        listing_parameter(listing, NULL, DT_INT32, (Scalar){0});
    shader_define(shader, "PARAMETER_VECTORS", listing->parameters.count / 4);
    if (shader->target->language == LANGUAGE_GLSL) {
        shader_define(shader, "GROUP_SIZE", group_size);
        shader_define(shader, "EXACT_DIVISION", shader->target->exact_division);
    }

    KernelDefinition head = {shader->target->language, shader->target->texel_reads,
                             .operand_count = shader->operands.count,
                             .instruction_count = listing->instructions.count};
    head.macros = listing_string(listing, text_string(&shader->macros));
    head.skeleton = listing_string(listing, skeleton);
    head.entry = listing_string(listing, entry);
    for (int slot = 0; slot < head.operand_count; slot++) {
        const Operand *operand = &shader->operands.at[slot];
        head.operands[slot].dtype = (uint8_t)kernel_dtype(operand->node->dtype);
        head.operands[slot].written = operand->written;
        head.operands[slot].wide = operand->wide;
    }
    size_t code_bytes = (size_t)head.instruction_count * sizeof(Instruction);
    shader->definition_bytes = sizeof head + code_bytes + listing->strings.length;
    KernelDefinition *definition = scope_reserve(shader->scope, shader->definition_bytes);
    *definition = head;
    memcpy(mempcpy(definition->instructions, listing->instructions.at, code_bytes),
           listing->strings.bytes, listing->strings.length);
    shader->definition = definition;
    shader->groups = (int)groups;
    for (int i = 0; i < head.instruction_count; i++) {
        const Instruction *x = &definition->instructions[i];
        shader->instructions += (action_declares(x->action) || x->action == DO_STATEMENT) +
                                (x->action == DO_CALL ? FUNCTIONS[x->detail].cost : 0);
    }
}

#include "engine/compile/kernel.h"

#include "engine/compile/glsl/kernels.h"
#include "engine/compile/native/kernels.h"
#include "engine/compile/passes/product.h"

#include <assert.h>

static double member_flops(const Fusion *fusion, const Node *member)
{
    switch (member->kind) {
    case NODE_CONCAT:
        return 0;
    case NODE_MERGE:
        return 8.0 * member->size;
    case NODE_STENCIL:
    case NODE_PRODUCT:
        return 2.0 * member->shape.dim[1] *
               (double)product_shape(member->map[0], member->map[1], member->kept_axes).depth.size;
    case NODE_REDUCE:
    case NODE_SCAN:
    case NODE_SCAN_END:
        return (double)member->in[0]->size * (1 + fusion_cost(fusion, member));
    default:
        return (double)member->size * fusion_cost(fusion, member);
    }
}

Shader *kernel_write(Scope *scope, const Target *target, const Fusion *fusion, const Group *group)
{
    static const KernelWriter *const writers[] = {
        [LANGUAGE_GLSL] = &GLSL_WRITER, [LANGUAGE_C] = &NATIVE_WRITER};
    static const char *const kinds[] = {
        [NODE_MAP] = "map",         [NODE_CONCAT] = "concat",   [NODE_REDUCE] = "reduce",
        [NODE_SCAN] = "scan",       [NODE_SCAN_END] = "scan",   [NODE_MERGE] = "sort",
        [NODE_STENCIL] = "stencil", [NODE_PRODUCT] = "product",
    };
    Shader *shader = shader_create(scope, writers[target->language], target, fusion, group);
    shader->kind = group->phases.count > 1 ? "rows" : kinds[group_kind(group)];
    assert(shader->kind && "legalising leaves no other anchor");
    if (group->anchor)
        shader_cover(shader, group->anchor);
    shader->writer->write(shader);
    for (int i = 0; i < group->members.count; i++)
        shader->flops += member_flops(fusion, group->members.at[i]);
    return shader;
}

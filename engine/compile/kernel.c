#include "engine/compile/kernel.h"

#include "engine/compile/glsl/kernels.h"
#include "engine/compile/legal/product.h"
#include "engine/compile/native/kernels.h"

#include <assert.h>

static double piece_flops(const Fusion *fusion, const Node *piece)
{
    return fusion_is_root(fusion, piece) ? 0 : (double)piece->size * fusion_cost(fusion, piece);
}

static double member_flops(const Fusion *fusion, const Group *group, const Node *member)
{
    double flops = 0;
    switch (member->kind) {
    case NODE_CONCAT:
        for (int i = 0; group->unrolled && i < member->inputs; i++)
            flops += piece_flops(fusion, member->in[i]);
        return group->unrolled ? flops : piece_flops(fusion, member->in[group->piece]);
    case NODE_MERGE:
        return 8.0 * member->size;
    case NODE_TRANSFORM:
        return 12.0 * MAX(member->size, member->in[0]->size);
    case NODE_STENCIL:
    case NODE_PRODUCT:
        return (member->value.i && member->dtype == DT_INT32 ? 8.0 : 2.0) * member->shape.dim[1] *
               (double)product_shape(member->map[0], member->map[1], member->kept_axes).depth.size;
    case NODE_REDUCE:
    case NODE_SCAN:
    case NODE_SCAN_END:
        return (double)member->in[0]->size * (1 + fusion_cost(fusion, member));
    default:
        return (double)member->size * fusion_cost(fusion, member);
    }
}

static Shader *write_shader(Scope *scope, const Target *target, const Fusion *fusion,
                            const Group *group, bool any_size)
{
    Shader *shader = shader_create(scope, target, fusion, group, any_size);
    if (group->anchor)
        shader_cover(shader, group->anchor);
    (target->language == LANGUAGE_C ? native_kernel_write : glsl_kernel_write)(shader);
    return shader;
}

Shader *kernel_write(Scope *scope, const Target *target, const Fusion *fusion, const Group *group)
{
    enum { MOST_UNIFORMS = 960 }; /* GLES 3.1 guarantees 1024 */
    static const char *const kinds[] = {
        [NODE_MAP] = "map",         [NODE_CONCAT] = "concat",   [NODE_REDUCE] = "reduce",
        [NODE_SCAN] = "scan",       [NODE_SCAN_END] = "scan",   [NODE_MERGE] = "sort",
        [NODE_STENCIL] = "stencil", [NODE_PRODUCT] = "product", [NODE_TRANSFORM] = "transform",
    };
    /* A piece that is merely copied gains nothing from its sizes, and there may be hundreds. */
    bool copies = group_kind(group) == NODE_CONCAT && group->anchor->inputs > 4;
    Shader *shader = write_shader(scope, target, fusion, group,
                                  (target->any_size || copies) && !group->unrolled);
    if (target->language == LANGUAGE_GLSL && shader->listing.parameters.count > MOST_UNIFORMS)
        shader = write_shader(scope, target, fusion, group, false);
    shader->kind = group->unrolled           ? "unrolled"
                   : group->phases.count > 1 ? "rows"
                                             : kinds[group_kind(group)];
    assert(shader->kind && "legalising leaves no other anchor");
    for (int i = 0; i < group->members.count; i++)
        shader->flops += member_flops(fusion, group, group->members.at[i]);
    return shader;
}

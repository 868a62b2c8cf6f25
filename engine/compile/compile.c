#include "engine/compile/compile.h"

#include "engine/compile/kernel.h"
#include "engine/compile/passes/hoist.h"
#include "engine/compile/passes/interpreted.h"
#include "engine/compile/passes/legalize.h"
#include "engine/compile/passes/masks.h"
#include "engine/compile/passes/memory.h"
#include "engine/compile/passes/slices.h"

#include <string.h>

/* Moves a finished shader into the program. Equal sources are stored once. */
static Kernel keep_kernel(Shader *shader, Table *sources, Scope *home)
{
    TableEntry *entry = table_entry(sources, shader->source, strlen(shader->source) + 1);
    if (!entry->value)
        entry->value = scope_copy(home, entry->key, entry->length);
    Kernel kernel = {
        .source = {entry->value, entry->length, entry->hash},
        .parameter_vectors = shader->parameters.count / 4,
        .binding_count = shader->operands.count,
        .groups = shader->groups,
        .kind = shader->kind,
        .instructions = shader->instructions,
        .flops = shader->flops,
    };
    kernel.parameters =
        scope_copy(home, shader->parameters.at, (size_t)shader->parameters.count * sizeof(int32_t));
    return kernel;
}

static void schedule(Program *program, Graph *g, Node *const *legal, int count,
                     CompileOptions options, Scope *home)
{
    const Target *target = options.target;

    Fusion fusion = fuse(g, legal, count, target, !options.unfused);
    Memory *memory = memory_create(g, target, options.repeated);
    Table sources = {.scope = g->scope};

    Scope *scratch = scope_child(g->scope);
    for (int k = 0; k < fusion.groups.count; k++) {
        Shader *shader = kernel_write(scratch, target, &fusion, fusion.groups.at[k]);
        Kernel kernel = keep_kernel(shader, &sources, home);
        Binding *bindings = NEW(home, Binding, kernel.binding_count);
        for (int i = 0; i < kernel.binding_count; i++) {
            const Operand *operand = &shader->operands.at[i];
            bindings[i] = (Binding){
                .dtype = operand->node->dtype, .written = operand->written, .wide = operand->wide};
            bindings[i].resident =
                operand->node->kind == NODE_RESIDENT ? operand->node->resident_index + 1 : 0;
            memory_use(memory, operand->node, k, &bindings[i].span);
            kernel.traffic += (double)node_bytes(operand->node);
        }
        kernel.bindings = bindings;
        for (int i = 0; i < shader->origins.count && options.named; i++)
            PUSH(home, kernel.nodes, scope_printf(home, "%s", shader->origins.at[i]));
        PUSH(home, program->kernels, kernel);
        program->flops += kernel.flops;
        program->traffic += kernel.traffic;
        scope_free(scratch);
    }

    program->results.at = NEW(home, Span, count);
    program->results.count = count;
    for (int i = 0; i < count; i++)
        if (legal[i]->size)
            memory_use(memory, storage_of(legal[i]), program->kernels.count,
                       &program->results.at[i]);
    memory_place(memory, program, home);
    for (int i = 0; i < count; i++)
        program->results.at[i].bytes = node_bytes(legal[i]);
}

Program compile(Graph *g, Node *const *results, int count, CompileOptions options, Scope *home)
{
    Program program = {.owner = options.model};
    g->spare_nodes = 6 * MIN(g->max_nodes, INT32_MAX / 8);
    if (!options.repeated && !options.unfused &&
        interpreted_program(&program, g, results, count, options.named, home))
        return program;
    Node **wanted = scope_copy(g->scope, results, (size_t)count * sizeof(Node *));
    bool cached = !options.target->discrete && !options.unfused && !options.repeated;
    Slices slices = cached ? slices_cut(g, wanted, count) : (Slices){1};
    options.repeated |= slices.count > 1;
    if (options.target->packs_masks && !options.unfused)
        masks_pack(g, wanted, count);
    Node **legal = legalize(g, wanted, count, options.target);
    NodeList derived = options.model ? hoist(g, legal, count, &program, home) : (NodeList){0};
    schedule(&program, g, legal, count, options, home);
    if (slices.count > 1)
        slices_loop(&slices, &program, options.target, home);
    if (derived.count) {
        Program *setup = NEW(home, Program, 1);
        schedule(setup, g, derived.at, derived.count,
                 (CompileOptions){options.target, options.unfused}, home);
        program.setup = setup;
    }
    return program;
}

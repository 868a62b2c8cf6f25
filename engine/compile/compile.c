#include "engine/compile/compile.h"

#include "engine/compile/passes/hoist.h"
#include "engine/compile/passes/interpreted.h"
#include "engine/compile/passes/legalize.h"
#include "engine/compile/passes/masks.h"
#include "engine/compile/passes/slices.h"
#include "engine/compile/passes/trim.h"

Program compile(Graph *g, Node *const *results, int count, CompileOptions options, Scope *home)
{
    Program program = {.owner = options.model};
    g->spare_nodes = 6 * MIN(g->max_nodes, INT32_MAX / 8);
    if (!g->loops && !options.unfused &&
        interpreted_program(&program, g, results, count, options.named, home))
        return program;
    Node **wanted = scope_copy(g->scope, results, (size_t)count * sizeof(Node *));
    if (!options.target->discrete && !options.unfused)
        slices_cut(g, wanted, count);
    trim_loops(g, wanted, count);
    if (options.target->packs_masks && !options.unfused)
        masks_pack(g, wanted, count);
    Node **legal = legalize(g, wanted, count, options.target);
    NodeList derived = options.model ? hoist(g, legal, count, &program, home) : (NodeList){0};
    schedule(&program, g, (NodeList){legal, count}, options, home);
    if (derived.count) {
        Program *setup = NEW(home, Program, 1);
        schedule(setup, g, derived, (CompileOptions){options.target, options.unfused}, home);
        program.setup = setup;
    }
    return program;
}

/* Joins a reduction along rows with the groups after it that use its result only within each row.
 * A softmax of x [rows, n] is three groups, which become the phases of one kernel:
 *
 *     m = max(x)           for each row:  m = max(x)
 *     s = sum(exp(x - m))                 s = sum(exp(x - m))
 *     y = exp(x - m) / s                  store exp(x - m) / s
 *
 * m and s then never reach memory, and the row is read again while it is in the cache. */
#include "engine/compile/passes/fuse_rows.h"

enum {
    SHORTEST_ROW = 16,
    LONGEST_ROW = 1024, /* for one invocation, which keeps four totals */
    LONGEST_TEAM_ROW = 16384,
    FEW_ROWS = 4, /* fewer leave most of llvmpipe's lanes idle, where rounds would use them */
    MOST_PHASES = 6,
    PHASES_COST = MAX_COST / 4, /* as each may compute the earlier ones again */
};

bool fusion_folds_rows(const Node *terms, const Target *target)
{
    int rows = terms->shape.dim[0], length = terms->shape.dim[1];
    int longest = target->shared_tiles ? LONGEST_TEAM_ROW
                  : rows >= FEW_ROWS   ? LONGEST_ROW
                                       : LONGEST_ROW / FEW_ROWS;
    return target->row_kernel && terms->dtype == DT_FLOAT32 && terms->shape.dim[2] == 1 &&
           length % 4 == 0 && length >= SHORTEST_ROW && length <= longest;
}

static bool folds_rows(const Draft *draft, const Target *target)
{
    const Node *anchor = draft->group.anchor;
    return anchor && anchor->kind == NODE_REDUCE && fusion_folds_rows(anchor->in[0], target);
}

/* How many members of the draft read the node. */
static int readers_in(const Fuser *f, const Draft *draft, const Node *node)
{
    int readers = 0;
    for (int i = 0; i < draft->group.members.count; i++)
        readers += tree_has_leaf(&f->facts[draft->group.members.at[i]->id].tree, node);
    return readers;
}

/* Whether the draft reads the kernel's members, and only in the row that it is working on. */
static bool stays_in_rows(const Fuser *f, const Draft *kernel, const Draft *draft)
{
    bool reads = false;
    for (int i = 0; i < draft->group.members.count; i++) {
        const Node *member = draft->group.members.at[i];
        const Tree *tree = &f->facts[member->id].tree;
        int64_t size = member == draft->group.anchor ? member->in[0]->size : member->size;
        for (const Leaf *leaf = tree->leaves; leaf < tree->leaves + tree->leaf_count; leaf++) {
            if (f->facts[leaf->node->id].writer != kernel)
                continue;
            if ((int64_t)leaf->spread * leaf->node->size != size)
                return false;
            reads = true;
        }
    }
    return reads;
}

static int bindings_with(const Fuser *f, const Draft *kernel, const Draft *draft)
{
    int bindings = kernel->tree.leaf_count;
    for (int i = 0; i < draft->tree.leaf_count; i++) {
        const Node *leaf = draft->tree.leaves[i].node;
        bindings += f->facts[leaf->id].writer != kernel && !tree_has_leaf(&kernel->tree, leaf);
    }
    for (int i = 0; i < kernel->group.members.count; i++) {
        const Node *member = kernel->group.members.at[i];
        const Facts *facts = &f->facts[member->id];
        bindings += facts->result || facts->readers > readers_in(f, draft, member);
    }
    for (int i = 0; i < draft->group.members.count; i++) {
        const Facts *facts = &f->facts[draft->group.members.at[i]->id];
        bindings += facts->result || facts->readers > 0;
    }
    return bindings;
}

static bool can_follow(const Fuser *f, const Draft *kernel, const Draft *draft,
                       const Target *target)
{
    const Node *terms = kernel->group.anchor->in[0];
    bool fits = draft->group.anchor
                    ? folds_rows(draft, target) &&
                          shape_equal(&draft->group.anchor->in[0]->shape, &terms->shape)
                    : draft->size == terms->size;
    return fits && kernel->group.phases.count < MOST_PHASES &&
           kernel->tree.nodes + draft->tree.nodes <= MAX_NODES &&
           kernel->tree.cost + draft->tree.cost <= PHASES_COST && stays_in_rows(f, kernel, draft) &&
           bindings_with(f, kernel, draft) <= f->bindings;
}

static void add_phase(Fuser *f, Draft *kernel, Draft *draft)
{
    for (int i = 0; i < draft->tree.leaf_count; i++) {
        Leaf leaf = draft->tree.leaves[i];
        Facts *facts = &f->facts[leaf.node->id];
        if (facts->writer == kernel)
            facts->readers -= readers_in(f, draft, leaf.node);
        else
            tree_add_leaf(&kernel->tree, leaf);
    }
    for (int i = 0; i < draft->group.members.count; i++) {
        PUSH(f->scope, kernel->group.members, draft->group.members.at[i]);
        f->facts[draft->group.members.at[i]->id].writer = kernel;
    }
    kernel->tree.nodes += draft->tree.nodes;
    kernel->tree.cost += draft->tree.cost;
    PUSH(f->scope, kernel->group.phases, &draft->group);
}

void fuse_rows(Fuser *f, const Target *target, bool fused)
{
    int kept = 0;
    Draft *kernel = NULL;
    for (int i = 0; i < f->drafts.count; i++) {
        Draft *draft = f->drafts.at[i];
        if (!kernel || !fused || !can_follow(f, kernel, draft, target)) {
            kernel = folds_rows(draft, target) ? fuser_draft(f, draft->group.anchor) : NULL;
            f->drafts.at[kept++] = kernel ? kernel : draft;
        }
        if (kernel)
            add_phase(f, kernel, draft);
    }
    f->drafts.count = kept;
}

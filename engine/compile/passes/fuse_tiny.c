/* A Runge-Kutta step on a state of four numbers slices it, multiplies the parts and packs the
 * results again, four times over. As groups those are some thirty kernels, and starting one takes
 * longer than its work. So each run of such groups becomes one unrolled kernel: straight-line code
 * with a variable for every element, in which slicing and packing cost nothing. */
#include "engine/compile/passes/fuse_tiny.h"

enum {
    GROUP_COST = 256, /* past it, a loop over vectors is the faster */
    KERNEL_COST = 2 * MAX_COST,
};

/* Of unrolling it, which is more than any kernel's if it cannot be unrolled. */
static int cost_of(const Draft *draft)
{
    const Group *group = &draft->group;
    NodeKind kind = group_kind(group);
    int elements = kind == NODE_CONCAT   ? group->anchor->in[group->piece]->size
                   : kind == NODE_REDUCE ? group->anchor->in[0]->size
                   : kind == NODE_MAP    ? draft->size
                                         : INT32_MAX;
    bool tiny = draft->loop && !group->phases.count && elements <= TINY_ELEMENTS &&
                elements * (1 + draft->tree.cost) <= GROUP_COST;
    return tiny ? elements * (1 + draft->tree.cost) : KERNEL_COST + 1;
}

static bool is_first_piece(const Draft *draft)
{
    return group_kind(&draft->group) != NODE_CONCAT || draft->group.piece == 0;
}

static bool is_last_piece(const Draft *draft)
{
    const Group *group = &draft->group;
    return group_kind(group) != NODE_CONCAT || group->piece == group->anchor->inputs - 1;
}

/* A node that a run of drafts reads or computes. */
typedef struct {
    bool computed;
    int readers; /* drafts after the run, if it is computed there */
} Use;

static Use *use_of(Table *uses, const Node *node)
{
    Use *use = NEW(uses->scope, Use, 1);
    node_put(uses, node, use);
    return use;
}

/* Adds a draft to a run, and returns how that changes the number of its bindings. */
static int add_uses(const Fuser *f, Table *uses, const Draft *draft)
{
    int change = 0;
    for (int i = 0; i < draft->tree.leaf_count; i++) {
        const Node *leaf = draft->tree.leaves[i].node;
        Use *use = node_get(uses, leaf);
        change += !use;
        use = use ? use : use_of(uses, leaf);
        change -= use->computed && --use->readers == 0 && !f->facts[leaf->id].result;
    }
    for (int i = 0; i < draft->group.members.count && is_last_piece(draft); i++) {
        const Node *member = draft->group.members.at[i];
        const Facts *facts = &f->facts[member->id];
        *use_of(uses, member) = (Use){true, facts->readers};
        change += facts->result || facts->readers > 0;
    }
    return change;
}

/* Variables have no addresses to look up. */
static bool looks_up_computed(const Table *uses, const Draft *draft)
{
    for (int i = 0; i < draft->tree.leaf_count; i++) {
        const Use *use = node_get(uses, draft->tree.leaves[i].node);
        if (use && use->computed && draft->tree.leaves[i].looked_up)
            return true;
    }
    return false;
}

/* Returns the end of the longest run that can be one kernel. Its bindings may pass the limit on the
 * way, until later drafts have read what the earlier ones made. */
static int end_of_run(const Fuser *f, int begin)
{
    if (!is_first_piece(f->drafts.at[begin]) || cost_of(f->drafts.at[begin]) > KERNEL_COST)
        return begin + 1;
    Table uses = {scope_child(f->scope)};
    int end = begin + 1, bindings = 0, unfinished = 0;
    for (int i = begin, cost = 0; i < f->drafts.count; i++) {
        const Draft *draft = f->drafts.at[i];
        if ((cost += cost_of(draft)) > KERNEL_COST || looks_up_computed(&uses, draft))
            break;
        bindings += add_uses(f, &uses, draft);
        unfinished += is_first_piece(draft) - is_last_piece(draft);
        end = bindings <= f->target->bindings && !unfinished ? i + 1 : end;
    }
    scope_free(uses.scope);
    return end;
}

static Draft *joined(Fuser *f, Draft *const *run, int count)
{
    Draft *kernel = NEW(f->scope, Draft, 1);
    kernel->group.unrolled = true;
    for (int d = 0; d < count; d++) {
        for (int i = 0; i < run[d]->tree.leaf_count; i++) {
            Facts *leaf = &f->facts[run[d]->tree.leaves[i].node->id];
            leaf->readers -= leaf->writer == kernel;
        }
        for (int i = 0; i < run[d]->group.members.count && is_last_piece(run[d]); i++) {
            PUSH(f->scope, kernel->group.members, run[d]->group.members.at[i]);
            f->facts[run[d]->group.members.at[i]->id].writer = kernel;
        }
    }
    return kernel;
}

/* From here on, a node's readers are drafts and not trees. */
static void recount_readers(Fuser *f)
{
    for (int n = 0; n < f->order.count; n++)
        f->facts[f->order.at[n]->id].readers = 0;
    for (int d = 0; d < f->drafts.count; d++)
        for (int i = 0; i < f->drafts.at[d]->tree.leaf_count; i++)
            f->facts[f->drafts.at[d]->tree.leaves[i].node->id].readers++;
}

void fuse_tiny(Fuser *f)
{
    recount_readers(f);
    int kept = 0;
    for (int begin = 0, end; begin < f->drafts.count; begin = end) {
        end = end_of_run(f, begin);
        Draft *const *run = f->drafts.at + begin;
        f->drafts.at[kept++] = end - begin > 1 ? joined(f, run, end - begin) : *run;
    }
    f->drafts.count = kept;
}

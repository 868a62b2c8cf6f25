/* Fusion decides which nodes share a kernel, so that what passes between them never reaches memory.
 * Take a layer and its gradient with respect to the bias:
 *
 *     p = PRODUCT(x, w)    c = VIEW(b)    s = add(p, c)    y = tanh(s)
 *     q = mul(y, y)        d = sub(1, q)  g = REDUCE(d)             results: y and g
 *
 * 1. Pick the roots, which are computed exactly once: results, anchors (nodes that are not
 *    elementwise), and arithmetic that has several users or whose elements are read repeatedly.
 *    Every other node is inlined into its user, so each root has a tree, whose leaves are roots:
 *
 *        p = PRODUCT(x, w)    y = tanh(add(p, VIEW(b)))    g = REDUCE(sub(1, mul(y, y)))
 *
 * 2. Cut each tree that needs too many bindings or too much code. A cut makes another root.
 * 3. Going forward, put each root that is no anchor in the group of a root that it reads element
 *    for element, or else of one that reads the same tensor. So an anchor absorbs its epilogue, and
 *    an elementwise value and its gradient take one pass. Here y joins p:
 *
 *        kernel 1: {p, y} reads x, w and b, and writes y      kernel 2: {g} reads y, and writes g
 *
 *    Nothing outside its group reads p, so it stays in registers.
 * 4. Order the groups, with each loop's together, and join those that work along the same rows
 *    (fuse_rows.c) or on a loop's tiny tensors (fuse_tiny.c). */
#include "engine/compile/passes/fuse.h"

#include "engine/compile/passes/fuse_rows.h"
#include "engine/compile/passes/fuse_tiny.h"
#include "engine/graph/loop.h"

#include <stdlib.h>

enum { LIGHT_COST = 24 }; /* of arithmetic on positions and scalars that is redone, not stored */

static int own_cost(const Node *node)
{
    enum { GATHER_COST = 12 };
    if (node->kind == NODE_MAP)
        return FUNCTIONS[node->function].cost;
    return node->kind == NODE_GATHER ? GATHER_COST : node->kind == NODE_SELECT;
}

/* Whether element i of the node reads just element i of this input. */
static bool reads_aligned(const Node *node, int input)
{
    if (node->kind == NODE_GATHER)
        return input == 1 && node->shape.dim[2] == 1;
    return node_is_arithmetic(node) || node->kind == NODE_RESHAPE;
}

/* If the node only repeats each element of its input, how often. Otherwise 0. */
static int spread_of(const Node *node)
{
    if (node->kind != NODE_VIEW || node->size % node->in[0]->size || !map_in_range(node->map[0]))
        return 0;
    int spread = node->size / node->in[0]->size;
    for (int i = 0; i < node->shape.rank; i++) {
        int64_t span = shape_span(&node->shape, i + 1, node->shape.rank);
        bool repeats = span * node->shape.dim[i] <= spread;
        if (node->shape.dim[i] > 1 && map_stride(node->map[0], i) * spread != (repeats ? 0 : span))
            return 0;
    }
    return spread;
}

static bool reads_repeatedly(const Node *node, int input)
{
    if (node->kind == NODE_GATHER)
        return !reads_aligned(node, input);
    return node->kind == NODE_PRODUCT || node->kind == NODE_STENCIL ||
           node->kind == NODE_TRANSFORM || (node->kind == NODE_VIEW && map_repeats(node->map[0]));
}

/* A loop is an input of those around it, and so is older than they are. */
static void find_loops(Fuser *f, int loops)
{
    const Node **by_id = NEW(f->scope, const Node *, loops + 1);
    for (int n = f->order.count - 1; n >= 0; n--) {
        const Node *node = f->order.at[n], **innermost = &f->facts[node->id].loop;
        for (int i = 0; node->open && i < node->open->count; i++) {
            const Node *loop = by_id[node->open->ids[i]];
            *innermost = *innermost && (*innermost)->id < loop->id ? *innermost : loop;
        }
        if (node->kind != NODE_LOOP)
            continue;
        by_id[node->loop_id] = node;
        for (int i = 0; i < node->inputs; i++)
            f->facts[storage_of(node->in[i])->id].result |= i != 3 * node->carry_count ||
                                                            node->in[i]->kind != NODE_SPLAT ||
                                                            node->in[i]->value.i;
    }
}

/* Whether it is a row that a loop can read where it lies, in a tensor that is stored anyway. */
static bool is_row_in_place(const Fuser *f, const Node *node)
{
    const Node *loop = f->facts[node->id].loop;
    if (node->kind != NODE_GATHER || !loop || !target_addresses_rows(f->target, node_bytes(node)))
        return false;
    const Node *x = storage_of(node->in[0]);
    return x->kind != NODE_VIEW && x->kind != NODE_SPLAT && x->kind != NODE_IOTA &&
           x->kind != NODE_RESIDENT && loop_row_walk(loop, node).direction;
}

static void find_given_nodes(Fuser *f)
{
    for (int n = 0; n < f->order.count; n++) {
        const Node *node = f->order.at[n];
        bool is_row = is_row_in_place(f, node);
        if (is_row)
            f->facts[storage_of(node->in[0])->id].result = true;
        f->facts[node->id].given = is_row || node->kind == NODE_INPUT || node->loop_id ||
                                   node->kind == NODE_CONSTANT || node->kind == NODE_RESIDENT;
    }
}

static void find_light_nodes(Fuser *f)
{
    for (int n = 0; n < f->order.count; n++) {
        const Node *node = f->order.at[n];
        Facts *facts = &f->facts[node->id];
        facts->light = !node_is_anchor(node) && (!facts->given || node->size == 1);
        facts->tree.cost = own_cost(node);
        for (int i = 0; i < node->inputs && facts->light && !facts->given; i++) {
            facts->tree.cost += f->facts[node->in[i]->id].tree.cost;
            facts->light = f->facts[node->in[i]->id].light && facts->tree.cost <= LIGHT_COST;
        }
    }
}

static void find_epilogues(Fuser *f)
{
    for (int n = 0; n < f->order.count; n++) {
        const Node *node = f->order.at[n];
        bool *follows = &f->facts[node->id].follows_product;
        *follows = node->kind == NODE_PRODUCT;
        for (int i = 0; i < node->inputs; i++)
            *follows |= reads_aligned(node, i) && f->facts[node->in[i]->id].follows_product;
    }
}

static void pick_roots(Fuser *f, bool fused)
{
    for (int n = f->order.count - 1; n >= 0; n--) {
        const Node *node = f->order.at[n];
        Facts *facts = &f->facts[node->id];
        bool shared =
            facts->users > 1 || facts->repeated || (facts->viewed && facts->follows_product);
        facts->root = facts->result || facts->packed || facts->given || node_is_anchor(node) ||
                      (node_is_arithmetic(node) && (!fused || (shared && !facts->light)));
        for (int i = 0; i < node->inputs; i++) {
            Facts *source = &f->facts[node->in[i]->id];
            if (source->last_user != node || node->kind == NODE_CONCAT)
                source->users += facts->root ? 1 : MIN(facts->users, 2);
            source->last_user = node;
            source->packed |= node->kind == NODE_PRODUCT && i == 1 && f->target->packs_products;
            f->facts[storage_of(node->in[i])->id].result |= node->kind == NODE_LINALG;
            source->viewed |= node->kind == NODE_VIEW || (facts->viewed && !facts->root);
            source->repeated |= reads_repeatedly(node, i) || (facts->repeated && !facts->root) ||
                                source->loop != facts->loop;
        }
    }
}

/* The tree of a node that reads only these inputs. */
static Tree grow_tree(Fuser *f, const Node *node, Node *const *in, int inputs)
{
    Leaf leaves[3 * MAX_LOOP_BINDINGS];
    Tree tree = {leaves, 0, 1, own_cost(node)};
    for (int i = 0; i < inputs; i++) {
        bool aligned = reads_aligned(node, i), looked_up = node->kind == NODE_GATHER && i == 0;
        int spread = aligned || node->kind == NODE_REDUCE ? 1 : spread_of(node);
        const Facts *source = &f->facts[in[i]->id];
        if (source->root) {
            tree_add_leaf(&tree, (Leaf){in[i], aligned, looked_up, spread});
        } else if (i == 0 || in[i] != in[i - 1]) {
            for (int k = 0; k < source->tree.leaf_count; k++) {
                Leaf leaf = source->tree.leaves[k];
                tree_add_leaf(&tree, (Leaf){leaf.node, leaf.aligned && aligned,
                                            leaf.looked_up || looked_up, leaf.spread * spread});
            }
            tree.nodes += source->tree.nodes;
            tree.cost += source->tree.cost;
        }
    }
    tree.leaves = scope_copy(f->scope, leaves, (size_t)tree.leaf_count * sizeof(Leaf));
    return tree;
}

/* The inlined input whose removal best brings an oversized tree within bounds, if it is one. */
static Facts *input_to_cut(Fuser *f, const Node *node, const Tree *tree)
{
    bool crowded = tree->leaf_count >= f->bindings;
    if (!crowded && tree->nodes <= MAX_NODES && tree->cost <= MAX_COST)
        return NULL;
    Facts *worst = NULL;
    int worst_weight = -1;
    for (int i = 0; i < node->inputs; i++) {
        Facts *source = &f->facts[node->in[i]->id];
        const Tree *part = &source->tree;
        int weight = crowded ? part->leaf_count : part->nodes * (MAX_COST / MAX_NODES) + part->cost;
        if (!source->root && weight > worst_weight) {
            worst = source;
            worst_weight = weight;
        }
    }
    return worst;
}

/* Returns whether it cut any, as that changes the trees of the cut node's earlier users. */
static bool cut_trees(Fuser *f)
{
    bool changed = false;
    for (int n = 0; n < f->order.count; n++) {
        const Node *node = f->order.at[n];
        Tree *tree = &f->facts[node->id].tree;
        while (node->kind != NODE_CONCAT && !f->facts[node->id].given) {
            *tree = grow_tree(f, node, node->in, node->inputs);
            Facts *cut = input_to_cut(f, node, tree);
            if (!cut)
                break;
            cut->root = changed = true;
        }
    }
    return changed;
}

/* A CONCAT has a tree for each piece. */
static int tree_count(const Fuser *f, const Node *node)
{
    if (!f->facts[node->id].root || f->facts[node->id].given)
        return 0;
    return node->kind == NODE_CONCAT ? node->inputs : 1;
}

static Tree tree_of(Fuser *f, const Node *node, int piece)
{
    return node->kind == NODE_CONCAT ? grow_tree(f, node, &node->in[piece], 1)
                                     : f->facts[node->id].tree;
}

/* A packed product's epilogue runs along its innermost axis, and is scalar if that is short. A
 * transform's is written out for each place of a tile. */
static bool takes_epilogue(const Fuser *f, const Node *anchor, int cost)
{
    enum { COST_IN_TILES = 80 };
    if (anchor->kind == NODE_TRANSFORM)
        return cost <= COST_IN_TILES;
    if (anchor->kind == NODE_PRODUCT && f->target->packs_products)
        return anchor->kept_axes == 0 || anchor->map[0]->loop.dim[anchor->kept_axes - 1] >= 8 ||
               anchor->size <= 1024;
    return anchor->kind != NODE_CONCAT && anchor->kind != NODE_LINALG;
}

static bool can_join(const Fuser *f, const Draft *draft, const Node *root, const Tree *tree)
{
    if (!draft || draft->size != root->size || draft->loop != f->facts[root->id].loop ||
        draft->tree.nodes + tree->nodes > MAX_NODES || draft->tree.cost + tree->cost > MAX_COST)
        return false;
    int bindings = draft->tree.leaf_count + 1;
    bool continues = false;
    for (int i = 0; i < tree->leaf_count; i++) {
        Leaf leaf = tree->leaves[i];
        const Draft *writer = f->facts[leaf.node->id].writer;
        if (writer == draft ? !leaf.aligned
                            : writer && writer->sequence > draft->sequence && draft->read)
            return false;
        continues |= writer == draft;
        bindings += writer != draft && !tree_has_leaf(&draft->tree, leaf.node);
    }
    for (int i = 0; i < draft->group.members.count; i++) {
        const Node *member = draft->group.members.at[i];
        const Facts *facts = &f->facts[member->id];
        bindings += facts->result || facts->readers > tree_has_leaf(tree, member);
    }
    const Node *anchor = draft->group.anchor;
    return bindings <= f->bindings &&
           (!anchor || (continues && takes_epilogue(f, anchor, draft->tree.cost + tree->cost)));
}

static Draft *find_group(const Fuser *f, const Node *root, const Tree *tree)
{
    Draft *best = NULL;
    for (int siblings = 0; siblings < 2 && !best; siblings++) {
        for (int i = 0; i < tree->leaf_count; i++) {
            const Facts *leaf = &f->facts[tree->leaves[i].node->id];
            Draft *draft = siblings ? leaf->last_reader : leaf->writer;
            if (can_join(f, draft, root, tree) && (!best || draft->sequence > best->sequence))
                best = draft;
        }
    }
    return best;
}

static void join(Fuser *f, Draft *draft, Node *root, const Tree *tree)
{
    for (int i = 0; i < tree->leaf_count; i++) {
        Facts *leaf = &f->facts[tree->leaves[i].node->id];
        if (leaf->writer == draft) {
            leaf->readers--;
            continue;
        }
        tree_add_leaf(&draft->tree, tree->leaves[i]);
        leaf->last_reader = draft;
        if (leaf->writer) {
            leaf->writer->read = true;
            if (leaf->writer->sequence > draft->sequence)
                draft->sequence = f->sequence++;
        }
    }
    draft->tree.nodes += tree->nodes;
    draft->tree.cost += tree->cost;
    draft->group.epilogue_cost +=
        root == draft->group.anchor ? 0 : tree->cost + 4 * tree->leaf_count;
    PUSH(f->scope, draft->group.members, root);
    f->facts[root->id].writer = draft;
}

static void mark_inputs_read(Fuser *f, const Node *node)
{
    for (int i = 0; i < node->inputs; i++) {
        Draft *writer = f->facts[storage_of(node->in[i])->id].writer;
        if (writer)
            writer->read = true;
    }
}

static bool is_row(const Fuser *f, const Node *node)
{
    return node->kind == NODE_GATHER && f->facts[node->id].given;
}

static void form_groups(Fuser *f, bool fused)
{
    for (int n = 0; n < f->order.count; n++) {
        for (int piece = 0; piece < tree_count(f, f->order.at[n]); piece++) {
            Tree tree = tree_of(f, f->order.at[n], piece);
            for (int i = 0; i < tree.leaf_count; i++)
                f->facts[tree.leaves[i].node->id].readers++;
        }
    }
    for (int n = 0; n < f->order.count; n++) {
        Node *root = f->order.at[n];
        if (root->kind == NODE_LOOP || is_row(f, root))
            mark_inputs_read(f, root);
        if (root->kind == NODE_LOOP)
            PUSH(f->scope, f->drafts, f->facts[root->id].writer = fuser_draft(f, root));
        if (node_is_loop_result(root)) {
            Draft *loop = f->facts[root->id].writer = f->facts[root->in[0]->id].writer;
            PUSH(f->scope, loop->group.members, root);
        }
        for (int piece = 0, begin = 0; piece < tree_count(f, root); piece++) {
            Tree tree = tree_of(f, root, piece);
            Draft *draft = fused && !node_is_anchor(root) ? find_group(f, root, &tree) : NULL;
            if (!draft)
                PUSH(f->scope, f->drafts, draft = fuser_draft(f, root));
            join(f, draft, root, &tree);
            if (root->kind == NODE_CONCAT) {
                draft->group.piece = piece;
                draft->group.begin = begin;
                begin += root->in[piece]->shape.dim[1];
            }
        }
    }
}

static int by_sequence(const void *a, const void *b)
{
    const Draft *first = *(Draft *const *)a, *second = *(Draft *const *)b;
    return first->sequence != second->sequence ? first->sequence - second->sequence
                                               : first->delay - second->delay;
}

/* A reduction runs as soon as it can, while its terms are in the cache, and may free them early.
 * The drafts must be in order. */
static void move_reductions_up(Fuser *f)
{
    for (int i = 0; i < f->drafts.count; i++) {
        Draft *draft = f->drafts.at[i];
        const Draft *latest = NULL;
        if (!draft->group.anchor || draft->group.anchor->kind != NODE_REDUCE)
            continue;
        for (int k = 0; k < draft->tree.leaf_count; k++) {
            const Draft *writer = f->facts[draft->tree.leaves[k].node->id].writer;
            if (writer && (!latest || by_sequence(&writer, &latest) > 0))
                latest = writer;
        }
        if (latest && latest->size > draft->size) {
            draft->sequence = latest->sequence;
            draft->delay = i;
        }
    }
}

static void sort_drafts(Fuser *f)
{
    if (f->drafts.count)
        qsort(f->drafts.at, (size_t)f->drafts.count, sizeof(Draft *), by_sequence);
}

static void add_with_bodies(Fuser *f, const Draft *outer)
{
    for (int i = 0; i < outer->body.count; i++) {
        Draft *draft = outer->body.at[i];
        PUSH(f->scope, f->drafts, draft);
        if (group_kind(&draft->group) == NODE_LOOP) {
            add_with_bodies(f, draft);
            PUSH(f->scope, f->drafts, draft);
        }
    }
}

static void gather_bodies(Fuser *f)
{
    for (int n = 0; n < f->order.count; n++) {
        Node *node = f->order.at[n];
        if (is_row(f, node))
            PUSH(f->scope, f->facts[f->facts[node->id].loop->id].writer->group.rows, node);
    }
    Draft outermost = {0};
    for (int i = 0; i < f->drafts.count; i++) {
        Draft *draft = f->drafts.at[i],
              *outer = draft->loop ? f->facts[draft->loop->id].writer : &outermost;
        PUSH(f->scope, outer->body, draft);
    }
    f->drafts.count = 0;
    add_with_bodies(f, &outermost);
}

Fusion fuse(Graph *g, Node *const *results, int count, const Target *target, bool fused)
{
    Fuser f = {
        .scope = g->scope, .target = target, .bindings = MIN(target->bindings, MAX_LOOP_BINDINGS)};
    f.facts = NEW(g->scope, Facts, g->nodes.count);
    NodeList stored = {0};
    for (int i = 0; i < count; i++) {
        if (results[i]->size) {
            PUSH(g->scope, stored, storage_of(results[i]));
            f.facts[storage_of(results[i])->id].result = true;
        }
    }
    f.order = graph_reachable(g, stored.at, stored.count);
    find_loops(&f, g->loops);
    find_given_nodes(&f);
    find_light_nodes(&f);
    find_epilogues(&f);
    pick_roots(&f, fused);
    while (cut_trees(&f))
        continue;
    form_groups(&f, fused);
    sort_drafts(&f);
    move_reductions_up(&f);
    sort_drafts(&f);
    gather_bodies(&f);
    fuse_rows(&f, target, fused);
    if (fused && g->loops)
        fuse_tiny(&f);

    Fusion fusion = {.facts = f.facts};
    for (int i = 0; i < f.drafts.count; i++)
        PUSH(g->scope, fusion.groups, &f.drafts.at[i]->group);
    return fusion;
}

bool fusion_is_root(const Fusion *fusion, const Node *node)
{
    return fusion->facts[node->id].root;
}

bool fusion_is_written(const Fusion *fusion, const Node *node)
{
    return fusion->facts[node->id].root && !fusion->facts[node->id].given;
}

bool fusion_is_stored(const Fusion *fusion, const Node *member)
{
    return fusion->facts[member->id].result || fusion->facts[member->id].readers > 0;
}

const Node *fusion_loop_of(const Fusion *fusion, const Node *node)
{
    return fusion->facts[node->id].loop;
}

int fusion_cost(const Fusion *fusion, const Node *node)
{
    return fusion->facts[node->id].tree.cost;
}

Node *storage_of(Node *result)
{
    return result->kind == NODE_RESHAPE ? result->in[0] : result;
}

#include "engine/compile/outline.h"

#include <stddef.h>

#define NOTE(outline, ...)                                                                         \
    text_append(&(outline)->bytes, (int[]){__VA_ARGS__}, sizeof((int[]){__VA_ARGS__}))

Outline outline_create(const Graph *g)
{
    return (Outline){{g->scope}, .places = NEW(g->scope, int, g->nodes.count)};
}

/* Notes the node's place in the list, and returns whether it is new there. */
static bool note_place(Outline *o, const Node *node)
{
    int *place = &o->places[node->id];
    bool known = *place < o->nodes.count && o->nodes.at[*place] == node;
    if (!known) {
        *place = o->nodes.count;
        PUSH(o->bytes.scope, o->nodes, node);
    }
    NOTE(o, *place);
    return !known;
}

static void note_input(Outline *o, const Fusion *fusion, const Node *node);

/* Maps are interned, so their addresses stand for them. */
static void note_computed(Outline *o, const Fusion *fusion, const Node *node)
{
    text_append(&o->bytes, node->map, sizeof node->map);
    text_append(&o->bytes, &node->value, offsetof(Node, id) - offsetof(Node, value));
    NOTE(o, fusion_is_root(fusion, node), fusion_cost(fusion, node));
    for (int i = 0; i < node->inputs && node->kind != NODE_CONCAT; i++)
        note_input(o, fusion, node->in[i]);
}

static void note_input(Outline *o, const Fusion *fusion, const Node *node)
{
    if (!note_place(o, node))
        return;
    bool is_read = fusion_is_root(fusion, node) && node->kind != NODE_RESHAPE;
    NOTE(o, is_read, node->dtype);
    if (is_read)
        text_append(&o->bytes, &node->shape, sizeof node->shape);
    else
        note_computed(o, fusion, node);
}

static void note_group(Outline *o, const Group *group)
{
    NOTE(o, !group->anchor, group->unrolled, group->begin, group->epilogue_cost,
         group->members.count, group->phases.count);
    for (int i = 0; i < group->members.count; i++)
        note_place(o, group->members.at[i]);
    for (int i = 0; i < group->phases.count; i++)
        note_group(o, group->phases.at[i]);
}

void outline_draw(Outline *outline, const Fusion *fusion, const Group *group)
{
    outline->bytes.length = 0;
    outline->nodes.count = 0;
    note_group(outline, group);
    for (int i = 0; i < group->members.count; i++) {
        NOTE(outline, fusion_is_stored(fusion, group->members.at[i]));
        const Node *member = group->members.at[i];
        note_computed(outline, fusion, member);
        for (int k = 0; group->unrolled && member->kind == NODE_CONCAT && k < member->inputs; k++)
            note_input(outline, fusion, member->in[k]);
    }
    if (group_kind(group) == NODE_CONCAT)
        note_input(outline, fusion, group->anchor->in[group->piece]);
}

#include "engine/formats/tensorflow/graph_frames.h"

#include "engine/formats/tensorflow/graph_attrs.h"

#include <string.h>

enum { DEEPEST_FRAME = 16 };

typedef struct {
    Scope *scope;
    const SortedNodes *sorted;
    LoopFrames found;
    Table by_name; /* of the frames */
} Finder;

static const char *name_of(const cJSON *node)
{
    return json_text(node, "name", "");
}

/* The reference, or "" if the node has no such data input. */
static const char *data_input(const cJSON *node, int i)
{
    const char *reference = cJSON_GetStringValue(cJSON_GetArrayItem(json_get(node, "input"), i));
    return reference && *reference != '^' ? reference : "";
}

/* Notes the first fault. Returns `holds`. */
static bool expect(Finder *f, bool holds, const cJSON *node, const char *otherwise)
{
    if (!holds && !f->found.fault)
        f->found.fault = scope_printf(f->scope, "a loop is malformed: the %.60s \"%.120s\" %s",
                                      json_text(node, "op", ""), name_of(node), otherwise);
    return holds;
}

const FrameMember *frame_member(const LoopFrames *loops, const cJSON *node)
{
    static const FrameMember outside;
    const FrameMember *member = table_named(&loops->members, name_of(node));
    return member ? member : &outside;
}

static const FrameMember *source_of(const Finder *f, const char *reference)
{
    const cJSON *node = *reference ? table_referred(&f->sorted->by_name, reference) : NULL;
    return node ? frame_member(&f->found, node) : frame_member(&(LoopFrames){0}, node);
}

static int depth_of(const LoopFrame *frame)
{
    return frame ? frame->depth : 0;
}

static LoopFrame *innermost_of_inputs(const Finder *f, const cJSON *node)
{
    LoopFrame *innermost = NULL;
    const cJSON *input;
    cJSON_ArrayForEach (input, json_get(node, "input")) {
        const char *reference = cJSON_IsString(input) ? input->valuestring : "";
        const FrameMember *source = source_of(f, reference);
        bool left = node_is(table_referred(&f->sorted->by_name, reference), "Exit");
        LoopFrame *frame = left ? source->home : source->frame;
        innermost = depth_of(frame) > depth_of(innermost) ? frame : innermost;
    }
    return innermost;
}

static LoopFrame *frame_entered(Finder *f, const cJSON *enter, LoopFrame *outer)
{
    const char *name = graph_attr(f->scope, json_get(enter, "attr"), "frame_name").string;
    if (!expect(f, name, enter, "names no frame") ||
        !expect(f, depth_of(outer) < DEEPEST_FRAME, enter, "lies in too many frames"))
        return outer;
    LoopFrame *frame = table_named(&f->by_name, name);
    if (!frame) {
        frame = scope_copy(f->scope, &(LoopFrame){outer, depth_of(outer) + 1}, sizeof *frame);
        table_put(&f->by_name, name, frame);
        PUSH(f->scope, f->found.frames, frame);
    }
    expect(f, frame->outer == outer, enter, "enters its frame from another than the rest do");
    return frame;
}

static void add_variable(Finder *f, const cJSON *merge, const char *next, FrameMember *member)
{
    const char *enter = input_that_is(f->sorted, merge, "Enter");
    if (!expect(f,
                member->frame && enter && source_of(f, enter)->frame == member->frame &&
                    !*data_input(merge, 2),
                merge, "must read one Enter and one NextIteration"))
        return;
    member->role = FRAME_MERGE;
    member->variable = member->frame->variables.count;
    PUSH(f->scope, member->frame->variables, (LoopVariable){enter, name_of(merge), next});
}

static void place_node(Finder *f, const cJSON *node)
{
    LoopFrame *frame = innermost_of_inputs(f, node);
    FrameMember member = {frame, frame};
    const char *next =
        node_is(node, "Merge") ? input_that_is(f->sorted, node, "NextIteration") : NULL;
    if (next)
        add_variable(f, node, next, &member);
    else if (node_is(node, "Enter"))
        member.frame = frame_entered(f, node, frame);
    else if (node_is(node, "Exit") && expect(f, frame, node, "lies in no frame"))
        member.home = frame->outer;
    table_put(&f->found.members, name_of(node), scope_copy(f->scope, &member, sizeof member));
}

/* Such an Enter has a value only in the first step, so nothing but a Merge may read it. */
static void check_reads(Finder *f, const cJSON *node)
{
    const cJSON *input;
    cJSON_ArrayForEach (input, json_get(node, "input")) {
        const char *reference = cJSON_IsString(input) ? input->valuestring : "^";
        const cJSON *source = table_referred(&f->sorted->by_name, reference);
        if (*reference != '^' && node_is(source, "Enter"))
            expect(f, graph_attr(f->scope, json_get(source, "attr"), "is_constant").number != 0,
                   node, "reads an Enter that is not constant");
        expect(f, *reference == '^' || !node_is(source, "NextIteration"), node,
               "reads a NextIteration");
    }
}

/* For a node of a frame that has variables. */
static void find_role(Finder *f, const cJSON *node, FrameMember *member)
{
    LoopFrame *frame = member->frame;
    const FrameMember *first = source_of(f, data_input(node, 0)),
                      *second = source_of(f, data_input(node, 1));
    if (member->role == FRAME_MERGE) {
        expect(f, source_of(f, frame->variables.at[member->variable].next)->frame == frame, node,
               "reads a NextIteration of another frame");
        return;
    }
    if (!node_is(node, "Enter"))
        check_reads(f, node);
    if (node_is(node, "LoopCond")) {
        expect(f, !frame->condition, node, "is the second of its frame");
        frame->condition = name_of(node);
        member->role = FRAME_CONDITION;
    } else if (node_is(node, "Switch") && first->role == FRAME_MERGE &&
               second->role == FRAME_CONDITION) {
        member->role = FRAME_SWITCH;
        member->variable = first->variable;
    } else if (node_is(node, "Exit")) {
        const char *output = strrchr(data_input(node, 0), ':');
        bool when_false = !output || !strcmp(output, ":0");
        expect(f, first->role == FRAME_SWITCH && first->frame == frame && when_false, node,
               "must read the false side of a variable's Switch");
        member->role = FRAME_EXIT;
        member->variable = first->variable;
    }
}

LoopFrames frames_find(Scope *scope, const SortedNodes *sorted)
{
    Finder f = {scope, sorted, {.members = {scope}}, {scope}};
    const cJSON *const *nodes = sorted->nodes.at;
    bool any = false;
    for (int i = 0; i < sorted->nodes.count; i++)
        any |= node_is(nodes[i], "Enter Exit NextIteration");
    for (int i = 0; any && i < sorted->nodes.count; i++) {
        expect(&f, !table_named(&f.found.members, name_of(nodes[i])), nodes[i], "has a namesake");
        place_node(&f, nodes[i]);
    }
    for (int i = 0; any && !f.found.fault && i < sorted->nodes.count; i++) {
        FrameMember *member = table_named(&f.found.members, name_of(nodes[i]));
        if (member->frame && member->frame->variables.count)
            find_role(&f, nodes[i], member);
    }
    for (int i = 0; i < f.found.frames.count; i++) {
        const LoopFrame *frame = f.found.frames.at[i];
        if (frame->variables.count)
            expect(&f, frame->condition,
                   table_named(&sorted->by_name, frame->variables.at[0].merge),
                   "lies in a frame without a LoopCond");
    }
    return f.found.fault ? (LoopFrames){.fault = f.found.fault} : f.found;
}

Subgraph *frame_body(LoopFrame *frame, Subgraph *otherwise)
{
    while (frame && !frame->variables.count)
        frame = frame->outer;
    return frame ? &frame->body : otherwise;
}

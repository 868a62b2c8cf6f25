#include "engine/formats/tensorflow/graph_reader.h"

#include "engine/formats/tensorflow/graph_frames.h"
#include "engine/formats/tensorflow/graph_gates.h"
#include "engine/formats/tensorflow/graph_leftovers.h"
#include "engine/formats/tensorflow/graph_ops.h"
#include "engine/model/problems.h"
#include "engine/model/subgraph.h"

#include <stdlib.h>
#include <string.h>

enum { DEEPEST_CALL = 16, MOST_NODES = 200000, MOST_ITEMS = 10 * MOST_NODES };

/* The graph itself, or one call of a function. */
typedef struct {
    const char *prefix;
    const char *function; /* its name and a slash, or NULL */
    int depth;
    Table names; /* that mean something outside: arguments and constants */
    Table nodes; /* as JSON */
    Gates gates;
    LoopFrames loops;
} Frame;

/* A node as it is about to be added. */
typedef struct {
    const char *name, *kind;
    Names inputs;
    GraphNode data;
} Draft;

/* Functions that each call the next several times make a small file a graph without end. */
static void count_items(GraphReader *r, int64_t count)
{
    r->items += count;
    require(r, r->items <= MOST_ITEMS, ERR_INVALID_MODEL,
            "with its functions written out, the graph has more than %d nodes and edges",
            MOST_ITEMS);
}

static bool frame_has(const Frame *frame, const char *name)
{
    return table_named(&frame->names, name) || table_named(&frame->nodes, name);
}

/* The converter puts a function's name before those of its constants. It does the same to any
 * reference that merely starts like one of them, and forgets those among the results. */
static const char *local_name(GraphReader *r, const Frame *frame, const char *name)
{
    if (!frame->function || frame_has(frame, name))
        return name;
    size_t length = strlen(frame->function);
    const char *other = strncmp(name, frame->function, length) != 0
                            ? scope_printf(r->scope, "%s%s", frame->function, name)
                            : name + length;
    return frame_has(frame, other) ? other : name;
}

/* The number of the first of the node's outputs that have this name. */
static int first_output(GraphReader *r, const cJSON *node, const char *output)
{
    const GraphOp *row = graph_op_named(json_text(node, "op", ""));
    if (!row || !row->outputs)
        return 0;
    int place = place_among(output, row->outputs);
    require(r, place >= 0, ERR_INVALID_MODEL, "%s has no output named \"%.60s\"", row->name,
            output);
    if (strcmp(row->name, "RaggedGather") != 0)
        return place;
    /* Its first output is a list. */
    AttrValue rank = graph_attr(r->scope, json_get(node, "attr"), "OUTPUT_RAGGED_RANK");
    return place * (rank.number >= 0 && rank.number <= MOST_NODES ? (int)rank.number : 0);
}

/* "node", "node:1" or, in a function, "node:output:1". The first output goes without its number. */
static const char *tensor_name(GraphReader *r, const Frame *frame, const char *reference)
{
    char *rest = scope_printf(r->scope, "%s", reference);
    const char *node = local_name(r, frame, strsep(&rest, ":"));
    const char *outer = table_named(&frame->names, node);
    if (outer)
        return outer;
    int first = rest && strchr(rest, ':')
                    ? first_output(r, table_named(&frame->nodes, node), strsep(&rest, ":"))
                    : 0;
    long index = rest ? strtol(rest, NULL, 10) : 0;
    require(r, index >= 0 && index <= MOST_ITEMS, ERR_INVALID_MODEL,
            "\"%.120s\" is not the name of an output", reference);
    node = scope_printf(r->scope, "%s%s", frame->prefix, node);
    table_put(&r->consumed, node, node);
    return first + index ? scope_printf(r->scope, "%s:%ld", node, first + index) : node;
}

const char *graph_tensor_name(GraphReader *r, const char *reference)
{
    return tensor_name(r, &(Frame){""}, reference);
}

static void add_node(GraphReader *r, Draft draft)
{
    require(r, r->model->nodes.count < MOST_NODES, ERR_INVALID_MODEL,
            "the graph has more than %d nodes", MOST_NODES);
    draft.data.op = graph_op_named(draft.kind);
    draft.data.context = r->context;
    GraphNode *data = scope_copy(r->scope, &draft.data, sizeof draft.data);
    ForeignNode node = {draft.name,
                        draft.kind,
                        draft.inputs.at,
                        draft.inputs.count,
                        graph_op_lower,
                        data,
                        is_one_of(draft.kind, "Merge If Case")};
    PlacedNode placed = {node, data, r->body};
    placed.node.inputs = scope_copy(r->scope, (const void *)node.inputs,
                                    (size_t)node.input_count * sizeof *node.inputs);
    PUSH(r->scope, r->placed, placed);
    if (r->body) {
        subgraph_add_node(r->scope, r->body, node);
        if (is_one_of(draft.kind, "Identity NextIteration") && draft.inputs.at)
            subgraph_note_copy(r->scope, r->body, draft.name, draft.inputs.at[0]);
        return;
    }
    model_add_node(r->model, node);
    table_put(&r->by_name, draft.name, r->model->nodes.at[r->model->nodes.count - 1]);
}

static void read_nodes(GraphReader *r, Frame *frame, const cJSON *nodes);

/* Adds the results of the function that `callee` names to `results`. */
static void inline_call(GraphReader *r, const Frame *caller, const char *prefix,
                        const cJSON *callee, Names arguments, Names *results)
{
    const char *name = json_text(callee, "name", "");
    const cJSON *function = table_named(&r->functions, name), *item;
    const cJSON *signature = json_get(function, "signature");
    require(r, function && cJSON_GetArraySize(json_get(signature, "inputArg")) == arguments.count,
            ERR_INVALID_MODEL, "the model has no function \"%.120s\" of %d arguments", name,
            arguments.count);
    require(r, caller->depth < DEEPEST_CALL, ERR_INVALID_MODEL,
            "functions call each other more than %d deep", DEEPEST_CALL);
    Frame frame = {prefix,
                   scope_printf(r->scope, "%s/", name),
                   caller->depth + 1,
                   {.scope = r->scope},
                   {.scope = r->scope}};
    item = cJSON_GetArrayItem(json_get(signature, "inputArg"), 0);
    for (int i = 0; i < arguments.count; i++, item = item->next)
        table_put(&frame.names, json_text(item, "name", ""), arguments.at[i]);
    count_items(r, 1 + arguments.count + cJSON_GetArraySize(json_get(signature, "outputArg")));
    read_nodes(r, &frame, json_get(function, "nodeDef"));
    cJSON_ArrayForEach (item, json_get(signature, "outputArg"))
        PUSH(r->scope, *results,
             tensor_name(r, &frame,
                         json_text(json_get(function, "ret"), json_text(item, "name", ""), "")));
}

/* Adds the node that stands for a call or a choice: it reads `results`, and the control inputs. */
static void add_in_place_of(GraphReader *r, Draft draft, Names results)
{
    int count = results.count;
    for (int i = draft.data.data_inputs; i < draft.inputs.count; i++)
        PUSH(r->scope, results, draft.inputs.at[i]);
    draft.inputs = results;
    draft.data.data_inputs = count;
    add_node(r, draft);
}

typedef struct {
    const char *name;
    const cJSON *callee;
} Branch;

typedef LIST(Branch) Branches;

/* In the order of the outputs of a Switch. */
static Branches branches_of(GraphReader *r, const Draft *draft)
{
    Branches branches = {0};
    const cJSON *attrs = draft->data.attrs, *callee;
    if (!strcmp(draft->kind, "If")) {
        PUSH(r->scope, branches,
             (Branch){"else", json_get(json_get(attrs, "else_branch"), "func")});
        PUSH(r->scope, branches,
             (Branch){"then", json_get(json_get(attrs, "then_branch"), "func")});
        return branches;
    }
    cJSON_ArrayForEach (callee, json_get(json_get(json_get(attrs, "branches"), "list"), "func")) {
        Branch branch = {scope_printf(r->scope, "branch_%d", branches.count), callee};
        PUSH(r->scope, branches, branch);
    }
    return branches;
}

/* Arguments reach the branches through Switch nodes, so those not taken are never lowered. */
static void inline_choice(GraphReader *r, const Frame *frame, Draft draft)
{
    Branches branches = branches_of(r, &draft);
    require(r, draft.data.data_inputs > 0 && branches.count > 0, ERR_INVALID_MODEL,
            "\"%.120s\" has no condition, or no branches", draft.name);
    const char *selector = draft.inputs.at[0];
    Names gates = {0}, results = {0};
    for (int i = 1; i < draft.data.data_inputs; i++) {
        const char *gate = scope_printf(r->scope, "%s/switch_%d", draft.name, i);
        add_node(r, (Draft){gate,
                            strcmp(draft.kind, "If") != 0 ? "_SwitchN" : "Switch",
                            {(const char *[]){draft.inputs.at[i], selector}, 2},
                            {.data_inputs = 2, .branches = branches.count}});
        table_put(&r->consumed, gate, gate);
        PUSH(r->scope, gates, gate);
    }
    PUSH(r->scope, results, selector);
    for (int side = 0, each = 0; side < branches.count; side++) {
        Names arguments = {0};
        for (int i = 0; i < gates.count; i++)
            PUSH(r->scope, arguments,
                 side ? scope_printf(r->scope, "%s:%d", gates.at[i], side) : gates.at[i]);
        int before = results.count;
        inline_call(r, frame, scope_printf(r->scope, "%s/%s/", draft.name, branches.at[side].name),
                    branches.at[side].callee, arguments, &results);
        each = side ? each : results.count - before;
        require(r, results.count - before == each, ERR_INVALID_MODEL,
                "the branches of \"%.120s\" have %d and %d results", draft.name,
                results.count - before, each);
    }
    draft.data.branches = branches.count;
    add_in_place_of(r, draft, results);
}

/* The While cannot be computed unless all that it needs of its body can. */
static void add_loop(GraphReader *r, Draft draft, Subgraph *body)
{
    subgraph_finish(r->scope, body, &(Table){0});
    for (int i = 0; i < body->nodes.count && !draft.data.refusal; i++)
        draft.data.refusal = graph_node_problem(r->scope, body->nodes.at[i]);
    count_items(r, body->captured.count);
    for (int i = 0; i < body->captured.count; i++)
        PUSH(r->scope, draft.inputs, body->captured.at[i]);
    draft.data.body = body;
    add_node(r, draft);
}

/* Each result gets a node, since a constant has its declared dtype only once a node reads it. */
static void inline_in_body(GraphReader *r, const Frame *frame, const Draft *loop, const char *attr,
                           int wanted)
{
    Names results = {0};
    inline_call(r, frame, scope_printf(r->scope, "%s/%s/", loop->name, attr),
                json_get(json_get(loop->data.attrs, attr), "func"),
                (Names){r->body->inputs.at + 1, r->body->inputs.count - 1}, &results);
    require(r, results.count == wanted, ERR_INVALID_MODEL,
            "the %s of \"%.120s\" has %d results, not %d", attr, loop->name, results.count, wanted);
    for (int i = 0; i < results.count; i++) {
        const char *name = scope_printf(r->scope, "%s/%s_result_%d", loop->name, attr, i);
        add_node(r, (Draft){name, "Identity", {&results.at[i], 1}, {.data_inputs = 1}});
        PUSH(r->scope, r->body->outputs, name);
    }
}

static void read_while(GraphReader *r, const Frame *frame, Draft draft)
{
    Subgraph *outer = r->body, *body = r->body = NEW(r->scope, Subgraph, 1);
    for (int i = 0; i <= draft.data.data_inputs; i++)
        PUSH(r->scope, body->inputs, scope_printf(r->scope, "%s/input_%d", draft.name, i));
    inline_in_body(r, frame, &draft, "cond", 1);
    inline_in_body(r, frame, &draft, "body", draft.data.data_inputs);
    r->body = outer;
    add_loop(r, draft, body);
}

/* The While that stands for a frame is named after its LoopCond. */
static const char *frame_name(GraphReader *r, const Frame *frame, const LoopFrame *loop,
                              const char *suffix)
{
    return scope_printf(r->scope, "%s%s%s", frame->prefix, loop->condition, suffix);
}

/* The Merges are the body's inputs, and the NextIterations its outputs. The LoopCond is true while
 * the body runs, so each Switch passes its variable on. */
static void add_frame(GraphReader *r, const Frame *frame, LoopFrame *loop)
{
    Subgraph *body = &loop->body;
    Draft draft = {frame_name(r, frame, loop, "/loop"), "While",
                   .data.data_inputs = loop->variables.count};
    PUSH(r->scope, body->inputs, frame_name(r, frame, loop, ""));
    PUSH(r->scope, body->outputs, frame_name(r, frame, loop, "/holds"));
    for (int i = 0; i < loop->variables.count; i++) {
        const LoopVariable *variable = &loop->variables.at[i];
        PUSH(r->scope, draft.inputs, tensor_name(r, frame, variable->enter));
        PUSH(r->scope, body->inputs, tensor_name(r, frame, variable->merge));
        PUSH(r->scope, body->outputs, tensor_name(r, frame, variable->next));
    }
    table_put(&r->consumed, draft.name, draft.name);
    add_loop(r, draft, body);
}

/* Fits a node to the While that stands for its frame. Returns whether the node is still needed. */
static bool fit_to_frame(GraphReader *r, const Frame *frame, const FrameMember *member,
                         Draft *draft)
{
    if (is_one_of(draft->kind, "Enter Exit NextIteration LoopCond") && frame->loops.fault)
        draft->data.refusal = frame->loops.fault;
    if (!strcmp(draft->kind, "Enter"))
        table_put(&r->consumed, draft->name, draft->name);
    if (member->role == FRAME_CONDITION) {
        draft->name = frame_name(r, frame, member->frame, "/holds");
    } else if (member->role == FRAME_SWITCH && draft->inputs.at) {
        subgraph_note_copy(r->scope, r->body, scope_printf(r->scope, "%s:1", draft->name),
                           draft->inputs.at[0]);
    } else if (member->role == FRAME_EXIT) {
        const char *output =
            member->variable ? scope_printf(r->scope, "/loop:%d", member->variable) : "/loop";
        draft->inputs = (Names){0};
        PUSH(r->scope, draft->inputs, frame_name(r, frame, member->frame, output));
        draft->data.data_inputs = 1;
    }
    return member->role != FRAME_MERGE;
}

typedef struct {
    GraphReader *reader;
    const Draft *draft;
    TensorSpec spec;
} Source;

static void read_source(void *argument)
{
    Source *s = argument;
    Scope *scope = s->reader->scope;
    const GraphNode *data = &s->draft->data;
    s->spec.shape = graph_shape(scope, data->attrs, "shape");
    s->spec.dtype = graph_dtype(scope, graph_attr(scope, data->attrs, "dtype"), DT_FLOAT32);
    require_in(scope, !data->refusal, ERR_UNSUPPORTED_MODEL, "%s", data->refusal);
}

/* A Placeholder or a Const, whose value comes from a request or from the manifest. */
static TensorSpec declare_source(GraphReader *r, const Draft *draft, const char *name,
                                 const char *noun)
{
    Source source = {r, draft, {name, NULL, DT_FLOAT32, {.rank = -1}}};
    r->scope->within = (ModelPlace){scope_printf(r->scope, "the %s \"%.120s\"", noun, name), name};
    model_attempt(r->model, read_source, &source);
    r->scope->within = (ModelPlace){0};
    if (source.spec.dtype != DT_FLOAT32 && source.spec.dtype != DT_INT32)
        table_put(&r->context->declared, name,
                  scope_copy(r->scope, &source.spec.dtype, sizeof(DType)));
    return source.spec;
}

/* Its weight has the node's plain name, even inside a function. On a branch it is read through a
 * node. One of strings may serve an assertion, and so fails only the nodes that read it. */
static void read_constant(GraphReader *r, const Frame *frame, Draft draft, const char *name)
{
    AttrValue type = graph_attr(r->scope, draft.data.attrs, "dtype");
    if (type.kind == VALUE_NONE || graph_dtype_if_any(type) != DTYPE_COUNT)
        declare_source(r, &draft, name, "constant");
    const char *seen_as = table_named(&frame->names, name);
    Names weight = {0};
    PUSH(r->scope, weight, name);
    if (strcmp(seen_as, name) != 0)
        add_in_place_of(
            r, (Draft){seen_as, "Identity", draft.inputs, {.data_inputs = draft.data.data_inputs}},
            weight);
}

/* The ops that differ only in whether they may have side effects have one row. */
static const char *kind_of(const cJSON *node)
{
    static const char *const twins[][2] = {{"StatelessIf", "If"},
                                           {"StatelessCase", "Case"},
                                           {"StatelessWhile", "While"},
                                           {"StatefulPartitionedCall", "PartitionedCall"}};
    const char *op = json_text(node, "op", "");
    for (int i = 0; i < COUNT_OF(twins); i++)
        if (!strcmp(op, twins[i][0]))
            return twins[i][1];
    return op;
}

/* Control edges order side effects, which only writes to arrays have, and graph_flows.h allows for
 * any order of those. So only the edges' branches matter. */
static Draft draft_node(GraphReader *r, const Frame *frame, const cJSON *node)
{
    Draft draft = {scope_printf(r->scope, "%s%s", frame->prefix, json_text(node, "name", "")),
                   kind_of(node), .data.attrs = json_get(node, "attr")};
    const cJSON *input;
    cJSON_ArrayForEach (input, json_get(node, "input"))
        if (*json_string(r->scope, input, NULL, "an input of a node") != '^')
            PUSH(r->scope, draft.inputs, tensor_name(r, frame, input->valuestring));
    draft.data.data_inputs = draft.inputs.count;
    cJSON_ArrayForEach (input, json_get(node, "input")) {
        const char *awaited =
            *input->valuestring == '^' ? local_name(r, frame, input->valuestring + 1) : NULL;
        const char *gate = awaited ? gate_of(&frame->gates, awaited) : NULL;
        if (!gate)
            continue;
        tensor_name(r, frame, awaited); /* which is then no output */
        PUSH(r->scope, draft.inputs, tensor_name(r, frame, gate));
    }
    draft.data.op = graph_op_named(draft.kind);
    if (draft.data.op && !r->context->lenient)
        draft.data.refusal = graph_leftover(r->scope, &draft.data);
    return draft;
}

static void read_node(GraphReader *r, const Frame *frame, const cJSON *node,
                      const FrameMember *member)
{
    Draft draft = draft_node(r, frame, node);
    if (!fit_to_frame(r, frame, member, &draft))
        return;
    if (!strcmp(draft.kind, "Placeholder")) {
        model_add_input(r->model, declare_source(r, &draft, draft.name, "input"));
    } else if (!strcmp(draft.kind, "Const")) {
        read_constant(r, frame, draft, json_text(node, "name", ""));
    } else if (is_one_of(draft.kind, "If Case")) {
        inline_choice(r, frame, draft);
    } else if (!strcmp(draft.kind, "While")) {
        read_while(r, frame, draft);
    } else if (!strcmp(draft.kind, "PartitionedCall")) {
        Names results = {0};
        inline_call(r, frame, scope_printf(r->scope, "%s/", draft.name),
                    json_get(json_get(draft.data.attrs, "f"), "func"),
                    (Names){draft.inputs.at, draft.data.data_inputs}, &results);
        add_in_place_of(r, draft, results);
    } else if (!is_one_of(draft.kind,
                          "NoOp Assert TensorArrayCloseV3")) { /* which have no outputs */
        add_node(r, draft);
    }
}

static void name_nodes(GraphReader *r, Frame *frame, const cJSON *nodes)
{
    const cJSON *node;
    cJSON_ArrayForEach (node, nodes) {
        const char *name = json_text(node, "name", "");
        table_put(&frame->nodes, name, node);
        if (strcmp(json_text(node, "op", ""), "Const") != 0)
            continue;
        const char *seen_as = gate_of(&frame->gates, name)
                                  ? scope_printf(r->scope, "%s%s/in_branch", frame->prefix, name)
                                  : name;
        table_put(&frame->names, name, seen_as);
        table_put(&r->consumed, seen_as, name);
    }
}

static void read_nodes(GraphReader *r, Frame *frame, const cJSON *nodes)
{
    const cJSON *node;
    cJSON_ArrayForEach (node, nodes)
        count_items(r, 1 + cJSON_GetArraySize(json_get(node, "input")) +
                           cJSON_GetArraySize(json_get(node, "attr")) / 8);
    SortedNodes sorted = nodes_sorted(r->scope, nodes);
    frame->gates = gates_find(r->scope, &sorted);
    frame->loops = frames_find(r->scope, &sorted);
    name_nodes(r, frame, nodes);
    Subgraph *around = r->body;
    cJSON_ArrayForEach (node, nodes) {
        const FrameMember *member = frame_member(&frame->loops, node);
        r->body = frame_body(member->home, around);
        read_node(r, frame, node, member);
    }
    for (int i = frame->loops.frames.count - 1; i >= 0; i--) {
        LoopFrame *loop = frame->loops.frames.at[i];
        r->body = frame_body(loop->outer, around);
        if (loop->variables.count)
            add_frame(r, frame, loop);
    }
    r->body = around;
}

GraphReader graph_read_nodes(Model *model, const cJSON *topology, GraphContext *context)
{
    Scope *scope = model->scope;
    GraphReader r = {scope, model, context, {.scope = scope}, {.scope = scope}, {.scope = scope}};
    const cJSON *function;
    cJSON_ArrayForEach (function, json_get(json_get(topology, "library"), "function"))
        table_put(&r.functions, json_text(json_get(function, "signature"), "name", ""), function);
    read_nodes(&r, &(Frame){"", NULL, 0, {.scope = scope}, {.scope = scope}},
               json_get(topology, "node"));
    flows_check(scope, r.placed);
    return r;
}

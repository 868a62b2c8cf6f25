#include "engine/formats/tensorflow/graph_flows.h"

#include "engine/formats/tensorflow/graph_order.h"
#include "engine/model/subgraph.h"

#include <string.h>

#define WRITES "TensorArrayWriteV3 TensorArrayScatterV3 TensorArraySplitV3"
#define READS "TensorArrayReadV3 TensorArrayGatherV3 TensorArrayConcatV3 TensorArraySizeV3"
#define COPIES "Identity IdentityN Snapshot PartitionedCall Enter Exit NextIteration"

enum { BY_WRITE = 1, BY_JOIN = 2 };

/* The contents that a flow and its copies stand for. A Switch makes one version that is a fork, and
 * from that one for each side. A handle is followed in the same way. */
typedef struct Version {
    const PlacedNode *array;
    bool is_handle, is_fork;
    const Subgraph *home;
    int made, ahead;         /* BY_ flags: how this one came about, and all that come of it */
    struct Version *unsplit; /* what a fork or a side was made from */
    const char *awaits;      /* a value that is computed before this version is, or NULL */
    LIST(struct Version *) earlier;
    int successors;                  /* those that carry the array on, and could all run */
    const struct Version *successor; /* one of them */
} Version;

/* A version that is made from another, by a node in the body `home`. */
typedef struct {
    Version *from, *to;
    const Subgraph *home;
} Step;

/* An input of a node. Those of a While go on with the values that its body hands back. */
typedef struct {
    const PlacedNode *by;
    int input;
} Use;
typedef LIST(Use) Uses;

typedef struct {
    Scope *scope;
    Table nodes;    /* PlacedNodes */
    Table uses;     /* Uses, by the name of a value */
    Table outputs;  /* the Names of a node's outputs that are used */
    Table versions; /* by the name of a value */
    Table splits;   /* the versions that Switch nodes make, by what tells them apart */
    Table tangled;  /* the names of the arrays whose writes are not one chain */
    Names waiting;  /* values whose uses are still to be followed */
    LIST(Step) steps;
    LIST(Version *) all;
} Tracer;

static void note_use(Tracer *t, const char *value, Use use)
{
    Uses *uses = table_named(&t->uses, value);
    if (!uses) {
        table_put(&t->uses, value, uses = NEW(t->scope, Uses, 1));
        Names *outputs = table_referred(&t->outputs, value);
        if (!outputs)
            table_put(&t->outputs, scope_printf(t->scope, "%.*s", (int)strcspn(value, ":"), value),
                      outputs = NEW(t->scope, Names, 1));
        PUSH(t->scope, *outputs, value);
    }
    PUSH(t->scope, *uses, use);
}

static void note_node(Tracer *t, const PlacedNode *at)
{
    int count = at->data->data_inputs;
    const Subgraph *body = at->data->body;
    table_put(&t->nodes, at->node.name, at);
    /* A frame's Switch nodes read the body's first input, but in TensorFlow its condition. */
    if (body)
        table_put(&t->nodes, body->inputs.at[0], table_referred(&t->nodes, body->outputs.at[0]));
    for (int i = 0; i < count; i++) {
        note_use(t, at->node.inputs[i], (Use){at, i});
        if (body)
            note_use(t, body->outputs.at[1 + i], (Use){at, count + i});
    }
}

static const char *output_name(Tracer *t, const PlacedNode *at, int output)
{
    return output ? scope_printf(t->scope, "%s:%d", at->node.name, output) : at->node.name;
}

static void refuse_array(const PlacedNode *array)
{
    array->data->refusal = "its handle and its flow must go together, and with no other array's";
}

static Version *new_version(Tracer *t, const Version *like, const Subgraph *home, int made)
{
    Version *v = NEW(t->scope, Version, 1);
    *v = (Version){like->array, like->is_handle, .home = home, .made = made};
    PUSH(t->scope, t->all, v);
    return v;
}

static void name_version(Tracer *t, const char *value, Version *v)
{
    if (table_named(&t->versions, value))
        return;
    table_put(&t->versions, value, v);
    PUSH(t->scope, t->waiting, value);
}

/* The version of `value`, which comes of `from` and perhaps of others too. */
static Version *derive(Tracer *t, Version *from, const char *value, const Subgraph *home, int made)
{
    Version *to = table_named(&t->versions, value);
    if (!to)
        name_version(t, value, to = new_version(t, from, home, made));
    if (to->array != from->array) {
        refuse_array(to->array);
        refuse_array(from->array);
    }
    PUSH(t->scope, to->earlier, from);
    return to;
}

static void add_step(Tracer *t, Version *from, Version *to, const Subgraph *home)
{
    PUSH(t->scope, t->steps, (Step){from, to, home});
}

/* The fork of a version by a condition, or the side of a fork by its number. */
static Version *split(Tracer *t, Version *from, const char *by, const Subgraph *home)
{
    const char *key = scope_printf(t->scope, "%p %p %s", (void *)from, (const void *)home, by);
    Version *to = table_named(&t->splits, key);
    if (to)
        return to;
    table_put(&t->splits, key, to = new_version(t, from, home, 0));
    to->unsplit = from;
    to->is_fork = !from->is_fork;
    PUSH(t->scope, to->earlier, from);
    if (to->is_fork) {
        to->awaits = by;
        add_step(t, from, to, home);
    }
    return to;
}

/* TensorFlow gives each side of a branch a Switch of its own, with the same condition. */
static void follow_switch(Tracer *t, Version *from, const PlacedNode *at)
{
    Version *fork = split(t, from, at->node.inputs[1], at->home);
    const Names *sides = table_named(&t->outputs, at->node.name);
    for (int i = 0; sides && i < sides->count; i++)
        name_version(t, sides->at[i],
                     split(t, fork, sides->at[i] + strcspn(sides->at[i], ":"), at->home));
}

/* A variable goes either into the body or out of the loop, so leaving is no Step. */
static void follow_loop(Tracer *t, Version *from, Use use)
{
    const Subgraph *body = use.by->data->body;
    int count = use.by->data->data_inputs, variable = use.input % count;
    Version *inside = derive(t, from, body->inputs.at[1 + variable], body, BY_JOIN);
    add_step(t, from, inside, use.input < count ? use.by->home : body);
    derive(t, inside, output_name(t, use.by, variable), use.by->home, 0);
}

static void follow(Tracer *t, Version *from, Use use)
{
    const PlacedNode *at = use.by;
    const char *kind = at->node.kind;
    int count = at->data->data_inputs;
    if (is_one_of(kind, COPIES)) {
        name_version(t, output_name(t, at, use.input), from);
    } else if (at->data->body) {
        follow_loop(t, from, use);
    } else if (is_one_of(kind, "Switch _SwitchN") && use.input == 0 && count == 2) {
        follow_switch(t, from, at);
    } else if (is_one_of(kind, "Merge") || (is_one_of(kind, "If Case") && use.input > 0)) {
        int output = at->data->branches ? (use.input - 1) % ((count - 1) / at->data->branches) : 0;
        add_step(t, from, derive(t, from, output_name(t, at, output), at->home, BY_JOIN), at->home);
    } else if (is_one_of(kind, WRITES) && !from->is_handle && use.input == count - 1) {
        Version *to = derive(t, from, at->node.name, at->home, BY_WRITE);
        to->awaits = at->node.name;
        add_step(t, from, to, at->home);
    } else if (from->is_handle && !is_one_of(kind, WRITES " " READS)) {
        table_put(&t->tangled, from->array->node.name, at); /* an op that we lack may write */
    }
}

static void trace_array(Tracer *t, const PlacedNode *array)
{
    for (int output = 0; output < 2; output++)
        name_version(t, output_name(t, array, output),
                     new_version(t, &(Version){array, output == 0}, array->home, 0));
    while (t->waiting.count) {
        const char *value = t->waiting.at[--t->waiting.count];
        const Uses *uses = table_named(&t->uses, value);
        for (int i = 0; uses && i < uses->count; i++)
            follow(t, table_named(&t->versions, value), uses->at[i]);
    }
}

/* Hands each version's flags back to all that it comes of. It uses up t->all. */
static void look_ahead(Tracer *t)
{
    while (t->all.count) {
        const Version *v = t->all.at[--t->all.count];
        for (int i = 0; i < v->earlier.count; i++) {
            Version *from = v->earlier.at[i];
            if ((v->made | v->ahead) & ~from->ahead)
                PUSH(t->scope, t->all, from);
            from->ahead |= v->made | v->ahead;
        }
    }
}

/* A chain breaks where a version that is yet to be written goes on in two ways, or where every step
 * of a loop starts from the same version. */
static void find_tangles(Tracer *t)
{
    for (int i = 0; i < t->steps.count; i++) {
        Step step = t->steps.at[i];
        if (!step.to->made && !step.to->ahead)
            continue;
        step.from->successor = step.to;
        if ((++step.from->successors > 1 || step.home != step.from->home) &&
            (step.from->ahead & BY_WRITE))
            table_put(&t->tangled, step.from->array->node.name, step.from);
    }
}

/* Whether the value is sure to wait for the read. Only the nearest nodes are searched, and none
 * that may go ahead without all its inputs. */
static bool waits_for(const Tracer *t, const char *value, const PlacedNode *read)
{
    enum { NEAREST = 256 };
    const char *queue[NEAREST] = {value};
    for (int next = 0, count = value != NULL; next < count; next++) {
        const PlacedNode *at = table_referred(&t->nodes, queue[next]);
        if (at == read)
            return true;
        if (!at || is_one_of(at->node.kind, "Merge If Case While PartitionedCall"))
            continue;
        for (int i = 0; i < at->data->data_inputs && count < NEAREST; i++)
            queue[count++] = at->node.inputs[i];
    }
    return false;
}

/* A branch that only reads is as old as the version that it came from. Those on the way are pointed
 * at that one, so that many reads in deep branches take linear time. */
static const Version *before_branches(Version *v)
{
    Version *first = v;
    while (!first->ahead && first->unsplit)
        first = first->unsplit;
    for (Version *next; v != first; v = next) {
        next = v->unsplit;
        v->unsplit = first;
    }
    return first;
}

static bool may_miss_writes(const Tracer *t, Version *flow, const PlacedNode *read)
{
    if (table_named(&t->tangled, flow->array->node.name))
        return true;
    const Version *v = before_branches(flow);
    if (v->is_fork || !(v->ahead & BY_WRITE))
        return false;
    return !v->successor || !waits_for(t, v->successor->awaits, read);
}

static void check_op(const Tracer *t, const PlacedNode *at)
{
    Version *handle = table_named(&t->versions, at->node.inputs[0]),
            *flow = table_named(&t->versions, at->node.inputs[at->data->data_inputs - 1]);
    if (handle && flow && handle->array == flow->array && handle->is_handle && !flow->is_handle) {
        at->data->may_miss_writes = is_one_of(at->node.kind, READS) && may_miss_writes(t, flow, at);
        return;
    }
    at->data->may_miss_writes = true;
    if (handle)
        refuse_array(handle->array);
    if (flow)
        refuse_array(flow->array);
}

void flows_check(Scope *scope, PlacedNodes nodes)
{
    Tracer t = {scope, {scope}, {scope}, {scope}, {scope}, {scope}, {scope}};
    bool any = false;
    for (int i = 0; i < nodes.count; i++)
        any |= !strcmp(nodes.at[i].node.kind, "TensorArrayV3");
    for (int i = 0; any && i < nodes.count; i++)
        note_node(&t, &nodes.at[i]);
    for (int i = 0; i < nodes.count; i++)
        if (!strcmp(nodes.at[i].node.kind, "TensorArrayV3"))
            trace_array(&t, &nodes.at[i]);
    look_ahead(&t);
    find_tangles(&t);
    for (int i = 0; i < nodes.count; i++)
        if (is_one_of(nodes.at[i].node.kind, WRITES " " READS) && nodes.at[i].data->data_inputs)
            check_op(&t, &nodes.at[i]);
}

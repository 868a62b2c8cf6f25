/* Reads a TensorFlow.js graph model: a GraphDef as JSON. Calls to functions are inlined here, under
 * the name of the calling node. */
#include "engine/formats/tensorflow/graph_model.h"

#include "engine/formats/json/values.h"
#include "engine/formats/tensorflow/graph_ops.h"
#include "engine/model/problems.h"

#include <stdlib.h>
#include <string.h>

enum { DEEPEST_CALL = 16, MOST_NODES = 200000, MOST_ITEMS = 10 * MOST_NODES };

typedef struct {
    Scope *scope;
    Model *model;
    Table consumed; /* names of the nodes that others read */
    Table pivots;   /* names of the nodes whose control edges tell a branch */
    Table by_name;  /* ForeignNodes */
    Table functions;
    int64_t items; /* nodes and references read, those of a function once for each call */
} Reader;

/* The graph itself, or one call of a function. */
typedef struct {
    const char *prefix;
    Table names; /* that mean something outside: arguments and constants */
    int depth;
} Frame;

static bool is_one_of(const char *word, const char *list)
{
    size_t length = strlen(word);
    for (const char *at = list; length && (at = strstr(at, word)); at += length)
        if ((at == list || at[-1] == ' ') && (at[length] == ' ' || !at[length]))
            return true;
    return false;
}

/* Functions that each call the next several times make a small file a graph without end. */
static void count_items(Reader *r, const cJSON *list)
{
    r->items += cJSON_GetArraySize(list);
    require(r, r->items <= MOST_ITEMS, ERR_INVALID_MODEL,
            "with its functions written out, the graph has more than %d nodes and edges",
            MOST_ITEMS);
}

/* "node", "node:1" or, in a function, "node:output:1". The first output goes without its number. */
static const char *tensor_name(Reader *r, const Frame *frame, const char *reference)
{
    char *node = scope_printf(r->scope, "%s", reference), *rest = node;
    strsep(&rest, ":");
    const char *output = rest && strchr(rest, ':') ? strsep(&rest, ":") : "";
    long index = (rest ? strtol(rest, NULL, 10) : 0) +
                 is_one_of(output, "indices idx output_true value_index selected_scores argmax");
    const char *outer = table_named(&frame->names, node);
    if (outer)
        return outer;
    node = scope_printf(r->scope, "%s%s", frame->prefix, node);
    table_put(&r->consumed, node, node);
    return index ? scope_printf(r->scope, "%s:%ld", node, index) : node;
}

static void add_node(Reader *r, const char *name, const char *kind, const cJSON *attrs,
                     Names inputs, int data_inputs)
{
    GraphNode data = {graph_op_named(kind), attrs, data_inputs};
    require(r, r->model->nodes.count < MOST_NODES, ERR_INVALID_MODEL,
            "the graph has more than %d nodes", MOST_NODES);
    model_add_node(r->model, (ForeignNode){name, kind, inputs.at, inputs.count, graph_op_lower,
                                           scope_copy(r->scope, &data, sizeof data),
                                           is_one_of(kind, "Merge If")});
    table_put(&r->by_name, name, r->model->nodes.at[r->model->nodes.count - 1]);
}

static void read_nodes(Reader *r, Frame *frame, const cJSON *nodes);

/* Adds the results of the function that an attr names to `results`. */
static void inline_call(Reader *r, const Frame *caller, const char *prefix, const cJSON *attr,
                        const char *const *arguments, int count, Names *results)
{
    const char *name = json_text(json_get(attr, "func"), "name", "");
    const cJSON *function = table_named(&r->functions, name), *item;
    const cJSON *signature = json_get(function, "signature");
    require(r, function && cJSON_GetArraySize(json_get(signature, "inputArg")) == count,
            ERR_INVALID_MODEL, "the model has no function \"%.120s\" of %d arguments", name, count);
    require(r, caller->depth < DEEPEST_CALL, ERR_INVALID_MODEL,
            "functions call each other more than %d deep", DEEPEST_CALL);
    Frame frame = {prefix, {.scope = r->scope}, caller->depth + 1};
    item = cJSON_GetArrayItem(json_get(signature, "inputArg"), 0);
    for (int i = 0; i < count; i++, item = item->next)
        table_put(&frame.names, json_text(item, "name", ""), arguments[i]);
    count_items(r, json_get(signature, "outputArg"));
    read_nodes(r, &frame, json_get(function, "nodeDef"));
    cJSON_ArrayForEach (item, json_get(signature, "outputArg"))
        PUSH(r->scope, *results,
             tensor_name(r, &frame,
                         json_text(json_get(function, "ret"), json_text(item, "name", ""), "")));
}

/* Arguments reach the branches through Switch nodes, so the one not taken is never lowered. */
static void inline_if(Reader *r, const Frame *frame, const char *name, const cJSON *attrs,
                      Names inputs)
{
    require(r, inputs.count > 0, ERR_INVALID_MODEL, "\"%.120s\" has no condition", name);
    Names sides[2] = {{0}, {0}}, results = {0};
    for (int i = 1; i < inputs.count; i++) {
        const char *gate = scope_printf(r->scope, "%s/switch_%d", name, i);
        add_node(r, gate, "Switch", NULL, (Names){(const char *[]){inputs.at[i], inputs.at[0]}, 2},
                 2);
        table_put(&r->consumed, gate, gate);
        PUSH(r->scope, sides[0], gate);
        PUSH(r->scope, sides[1], scope_printf(r->scope, "%s:1", gate));
    }
    PUSH(r->scope, results, inputs.at[0]);
    int counts[2];
    for (int side = 0; side < 2; side++) {
        int before = results.count;
        inline_call(r, frame, scope_printf(r->scope, "%s/%s/", name, side ? "then" : "else"),
                    json_get(attrs, side ? "then_branch" : "else_branch"), sides[side].at,
                    sides[side].count, &results);
        counts[side] = results.count - before;
    }
    require(r, counts[0] == counts[1], ERR_INVALID_MODEL,
            "the branches of \"%.120s\" have %d and %d results", name, counts[1], counts[0]);
    add_node(r, name, "If", NULL, results, results.count);
}

static Shape declared_shape(Scope *scope, const cJSON *shape)
{
    if (!shape || cJSON_IsTrue(json_get(shape, "unknownRank")))
        return (Shape){.rank = -1};
    Shape sizes = SCALAR;
    const cJSON *dim;
    cJSON_ArrayForEach (dim, json_get(shape, "dim")) {
        const cJSON *size = json_get(dim, "size");
        shape_push_declared(scope, &sizes,
                            cJSON_IsString(size) ? strtod(size->valuestring, NULL)
                            : size               ? size->valuedouble
                                                 : 0,
                            true);
    }
    return sizes;
}

typedef struct {
    Scope *scope;
    const cJSON *attrs;
    TensorSpec spec;
} Placeholder;

static void read_placeholder(void *argument)
{
    Placeholder *p = argument;
    p->spec.shape = declared_shape(p->scope, json_get(json_get(p->attrs, "shape"), "shape"));
    p->spec.dtype = graph_dtype(p->scope, graph_attr(p->scope, p->attrs, "dtype"));
}

/* Only the control edges that tell a branch matter. A constant with one is read through a node. */
static void read_node(Reader *r, Frame *frame, const cJSON *node)
{
    const char *op = json_text(node, "op", ""),
               *name = scope_printf(r->scope, "%s%s", frame->prefix, json_text(node, "name", ""));
    const cJSON *attrs = json_get(node, "attr"), *input;
    Names inputs = {0}, results = {0};
    if (!strcmp(op, "Const"))
        PUSH(r->scope, inputs, name);
    int data_inputs = inputs.count;
    cJSON_ArrayForEach (input, json_get(node, "input")) {
        const char *reference = json_string(r->scope, input, NULL, "an input of a node");
        data_inputs += *reference != '^';
        if (*reference != '^' || table_named(&r->pivots, reference + 1))
            PUSH(r->scope, inputs, tensor_name(r, frame, reference + (*reference == '^')));
    }
    if (!strcmp(op, "Placeholder")) {
        r->scope->within = (ModelPlace){scope_printf(r->scope, "the input \"%.120s\"", name), name};
        Placeholder placeholder = {r->scope, attrs, {name, NULL, DT_FLOAT32, {.rank = -1}}};
        model_attempt(r->model, read_placeholder, &placeholder);
        model_add_input(r->model, placeholder.spec);
        r->scope->within = (ModelPlace){0};
    } else if (!strcmp(op, "Const")) {
        if (inputs.count > 1)
            add_node(r, table_named(&frame->names, name), "Identity", NULL, inputs, 1);
    } else if (is_one_of(op, "If StatelessIf")) {
        inline_if(r, frame, name, attrs, (Names){inputs.at, data_inputs});
    } else if (is_one_of(op, "PartitionedCall StatefulPartitionedCall")) {
        inline_call(r, frame, scope_printf(r->scope, "%s/", name), json_get(attrs, "f"), inputs.at,
                    data_inputs, &results);
        add_node(r, name, "IdentityN", NULL, results, results.count);
    } else if (!is_one_of(op, "NoOp Assert")) {
        add_node(r, name, op, attrs, inputs, data_inputs);
    }
}

/* The nodes that pass on an output of a Switch. TensorFlow hangs a branch's constants on them. */
static void find_pivots(Reader *r, const cJSON *nodes)
{
    Table switches = {.scope = r->scope};
    const cJSON *node;
    cJSON_ArrayForEach (node, nodes)
        if (!strcmp(json_text(node, "op", ""), "Switch"))
            table_put(&switches, json_text(node, "name", ""), node);
    cJSON_ArrayForEach (node, nodes) {
        const char *source = cJSON_GetStringValue(cJSON_GetArrayItem(json_get(node, "input"), 0));
        if (source && !strcmp(json_text(node, "op", ""), "Identity") &&
            table_get(&switches, source, strcspn(source, ":")))
            table_put(&r->pivots, json_text(node, "name", ""), node);
    }
}

/* A constant's weight has the node's plain name, even inside a function. */
static void name_constants(Reader *r, Frame *frame, const cJSON *nodes)
{
    const cJSON *node, *input;
    cJSON_ArrayForEach (node, nodes) {
        const char *name = json_text(node, "name", ""), *seen_as = name;
        if (strcmp(json_text(node, "op", ""), "Const") != 0)
            continue;
        cJSON_ArrayForEach (input, json_get(node, "input"))
            if (!frame->depth && cJSON_IsString(input) && *input->valuestring &&
                table_named(&r->pivots, input->valuestring + 1))
                seen_as = scope_printf(r->scope, "%s/in_branch", name);
        table_put(&frame->names, name, seen_as);
        table_put(&r->consumed, seen_as, name);
    }
}

static void read_nodes(Reader *r, Frame *frame, const cJSON *nodes)
{
    const cJSON *node;
    count_items(r, nodes);
    cJSON_ArrayForEach (node, nodes)
        count_items(r, json_get(node, "input"));
    name_constants(r, frame, nodes);
    cJSON_ArrayForEach (node, nodes)
        if (!frame->depth || strcmp(json_text(node, "op", ""), "Const") != 0)
            read_node(r, frame, node);
}

/* A key of the signature is an alias unless it is the tensor's own name. */
static const char *read_alias(Reader *r, const Frame *frame, const cJSON *entry, const char **name)
{
    const char *key = entry->string ? entry->string : "";
    *name = tensor_name(r, frame, json_text(entry, "name", key));
    if (!strcmp(key, *name) || !strcmp(key, scope_printf(r->scope, "%s:0", *name)))
        return NULL;
    model_add_alias(r->model, key, *name);
    return key;
}

static void read_signature(Reader *r, const Frame *frame)
{
    ModelInfo *info = &r->model->info;
    const cJSON *signature = json_get(r->model->source, "signature"), *entry;
    signature = signature
                    ? signature
                    : json_get(json_get(r->model->source, "userDefinedMetadata"), "signature");
    const char *name;
    Table outputs = {.scope = r->scope};
    cJSON_ArrayForEach (entry, json_get(signature, "outputs")) {
        const char *alias = read_alias(r, frame, entry, &name);
        if (!table_named(&outputs, name))
            model_add_output(r->model, name, alias);
        table_put(&outputs, name, name);
    }
    cJSON_ArrayForEach (entry, json_get(signature, "inputs")) {
        const char *alias = read_alias(r, frame, entry, &name);
        if (model_input(r->model, name))
            model_input(r->model, name)->alias = alias;
    }
    for (int i = 0, listed = info->outputs.count; !listed && i < r->model->nodes.count; i++) {
        name = r->model->nodes.at[i]->name;
        if (!table_named(&r->consumed, name) && !table_named(&r->pivots, name))
            model_add_output(r->model, name, NULL);
    }
}

/* Names the first op that the outputs need and that has no row. */
static void check_support(Reader *r)
{
    Names waiting = {0};
    Table seen = {.scope = r->scope};
    for (int i = 0; i < r->model->info.outputs.count; i++)
        PUSH(r->scope, waiting, r->model->info.outputs.at[i].name);
    while (waiting.count) {
        const char *name = waiting.at[--waiting.count];
        const ForeignNode *node = table_get(&r->by_name, name, strcspn(name, ":"));
        if (!node || table_named(&seen, node->name))
            continue;
        table_put(&seen, node->name, node);
        bool loop =
            is_one_of(node->kind, "While StatelessWhile Enter Exit NextIteration LoopCond") ||
            !strncmp(node->kind, "TensorArray", 11) || !strncmp(node->kind, "TensorList", 10);
        require(r, graph_op_named(node->kind), ERR_UNSUPPORTED_MODEL,
                "the %sop %.60s, in the node \"%.120s\", is not supported", loop ? "loop " : "",
                node->kind, node->name);
        for (int i = 0; i < node->input_count; i++)
            PUSH(r->scope, waiting, node->inputs[i]);
    }
}

void graph_model_read(Model *model)
{
    Scope *scope = model->scope;
    Reader reader = {scope,           model, {.scope = scope}, {.scope = scope}, {.scope = scope},
                     {.scope = scope}};
    Frame frame = {"", {.scope = scope}, 0};
    const cJSON *topology = json_get(model->source, "modelTopology"), *function;
    cJSON_ArrayForEach (function, json_get(json_get(topology, "library"), "function"))
        table_put(&reader.functions, json_text(json_get(function, "signature"), "name", ""),
                  function);
    const cJSON *nodes = json_get(topology, "node");
    find_pivots(&reader, nodes);
    read_nodes(&reader, &frame, nodes);
    read_signature(&reader, &frame);
    require(model, model->info.outputs.count, ERR_INVALID_MODEL, "the graph has no outputs");
    if (!model->inspection) /* which tries every node */
        check_support(&reader);
}

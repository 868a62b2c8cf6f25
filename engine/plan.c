/* Reads the fields of a request, lowers its nodes and compiles what the reply needs. */
#include "engine/plan.h"

#include "engine/compile/compile.h"
#include "engine/ops/network.h"

#include <string.h>

enum { INPUTS, NODES, OUTPUTS, GRADIENTS, ENCODING, DRY_RUN, FIELD_COUNT };
static const char *const FIELDS[FIELD_COUNT] = {"inputs",    "nodes",    "outputs",
                                                "gradients", "encoding", "dryRun"};

typedef struct {
    Scope *scope;
    Graph *g;
    Network *network;
    Plan *plan;
    const Request *request;
    const cJSON *fields[FIELD_COUNT];
    const Path *paths[FIELD_COUNT];
    LIST(Result) results;
    NodeList nodes; /* of the results */
    Table reported[SECTION_COUNT];
} Planner;

typedef struct {
    Planner *planner;
    int index;
    Node *as[DTYPE_COUNT];
} Source;

static Node *feed(void *source_pointer, DType dtype)
{
    Source *source = source_pointer;
    Planner *p = source->planner;
    if (!source->as[dtype]) {
        Shape shape = p->request->inputs[source->index].tensor.shape;
        if (dtype == DT_COMPLEX64)
            shape_push(p->g, &shape, 2);
        source->as[dtype] = input(p->g, p->plan->feeds.count, MIN(dtype, DT_FLOAT32), shape);
        PUSH(&p->plan->scope, p->plan->feeds, (Feed){source->index, dtype});
    }
    return source->as[dtype];
}

static Value split_complex(Graph *g, Node *pairs)
{
    int last = pairs->shape.rank - 1;
    return (Value){squeeze(g, slice_axis(g, pairs, last, 0, 1), AXIS(last)),
                   squeeze(g, slice_axis(g, pairs, last, 1, 1), AXIS(last))};
}

static Node *join_complex(Graph *g, Value z)
{
    Shape column = SHAPE(z.real->size, 1);
    return where(g, is_zero(g, positions(g, SHAPE(2))), reshape(g, z.real, column),
                 reshape(g, z.imag, column));
}

static void add_inputs(Planner *p)
{
    const cJSON *member;
    int index = 0;
    cJSON_ArrayForEach (member, p->fields[INPUTS]) {
        const Input *given = &p->request->inputs[index];
        Source *source =
            scope_copy(p->scope, &(Source){.planner = p, .index = index++}, sizeof(Source));
        Argument argument = {.reread = given->reread ? feed : NULL, .source = source};
        p->scope->at = argument.path = path_key(p->scope, p->paths[INPUTS], member->string);
        Node *x = feed(source, given->tensor.dtype);
        argument.value =
            given->tensor.dtype == DT_COMPLEX64 ? split_complex(p->g, x) : (Value){x, NULL};
        network_add_input(p->network, member->string, argument);
    }
}

/* Returns the last node. */
static const Definition *add_nodes(Planner *p)
{
    const cJSON *nodes = p->fields[NODES], *node;
    const Definition *last = NULL;
    p->scope->at = p->paths[NODES];
    require(p, !nodes || cJSON_IsArray(nodes), ERR_INVALID_REQUEST,
            "nodes must be an array, not %s", json_kind(nodes));
    int index = 0;
    cJSON_ArrayForEach (node, nodes)
        last = network_add_node(p->network, node, path_index(p->scope, p->paths[NODES], index++));
    return last;
}

static void report(Planner *p, Section section, const char *name, Value value)
{
    TableEntry *entry = table_entry(&p->reported[section], name, strlen(name));
    require(p, !entry->value, ERR_DUPLICATE, "\"%.80s\" is asked for twice", name);
    entry->value = p;
    Scope *home = &p->plan->scope;
    Tensor tensor = {value_dtype(value), value.real->shape, NULL};
    PUSH(home, p->results, (Result){section, scope_copy(home, name, strlen(name) + 1), tensor});
    PUSH(p->scope, p->nodes, value.imag ? join_complex(p->g, value) : value.real);
}

/* Reports a name or a list of them, with these values or else with their own. */
static void report_names(Planner *p, Section section, const cJSON *names, const Path *path,
                         const Value *values)
{
    bool is_list = cJSON_IsArray(names);
    int i = 0;
    for (const cJSON *item = is_list ? names->child : names; item;
         item = is_list ? item->next : NULL, i++) {
        const Path *at = is_list ? path_index(p->scope, path, i) : path;
        const char *name = json_string(p->scope, item, at, "the name of an output");
        report(p, section, name, values ? values[i] : network_value(p->network, name, at));
    }
}

static void read_options(Planner *p)
{
    static const char *const encodings[] = {"json", "b64"};
    Reply *reply = &p->plan->reply;
    if (p->fields[ENCODING]) {
        const char *name =
            json_string(p->scope, p->fields[ENCODING], p->paths[ENCODING], "encoding");
        reply->base64 =
            json_key(p->scope, name, encodings, COUNT_OF(encodings), "encoding", "value");
    }
    p->scope->at = p->paths[DRY_RUN];
    require(p, !p->fields[DRY_RUN] || cJSON_IsBool(p->fields[DRY_RUN]), ERR_INVALID_REQUEST,
            "dryRun must be true or false, not %s", json_kind(p->fields[DRY_RUN]));
    reply->dry_run = cJSON_IsTrue(p->fields[DRY_RUN]);
}

static void lower_request(Planner *p)
{
    add_inputs(p);
    const Definition *last = add_nodes(p), *gradients = NULL;
    if (p->fields[GRADIENTS])
        gradients =
            network_add_block(p->network, "Grad", p->fields[GRADIENTS], p->paths[GRADIENTS]);
    network_lower(p->network);

    p->scope->at = NULL;
    if (p->fields[OUTPUTS])
        report_names(p, SECTION_OUTPUTS, p->fields[OUTPUTS], p->paths[OUTPUTS], NULL);
    else if (last)
        report(p, SECTION_OUTPUTS, definition_name(last),
               network_value(p->network, definition_name(last), NULL));
    else
        require(p, gradients, ERR_INVALID_REQUEST,
                "the request asks for nothing: give nodes, outputs or gradients");
    if (gradients)
        report_names(
            p, SECTION_GRADIENTS, cJSON_GetObjectItemCaseSensitive(p->fields[GRADIENTS], "wrt"),
            path_key(p->scope, p->paths[GRADIENTS], "wrt"), definition_outputs(gradients).at);
}

void plan_build(Plan *plan, Scope *scope, const Request *request, const EngineConfig *config,
                const Target *target)
{
    Planner planner = {.scope = scope, .plan = plan, .request = request}, *p = &planner;
    p->g = graph_create(scope, config->max_nodes);
    p->network = network_create(p->g);
    for (int i = 0; i < FIELD_COUNT; i++)
        p->paths[i] = path_key(scope, NULL, FIELDS[i]);
    for (int i = 0; i < SECTION_COUNT; i++)
        p->reported[i].scope = scope;
    json_members(scope, json_parse(scope, request->skeleton), NULL, FIELDS, FIELD_COUNT,
                 "a request", "field", p->fields);
    read_options(p);
    lower_request(p);

    scope->at = NULL;
    plan->program =
        compile(p->g, p->nodes.at, p->nodes.count, target, !config->unfused, &plan->scope);
    Reply *reply = &plan->reply;
    reply->results = p->results.at;
    reply->result_count = p->results.count;
    reply->kernels = plan->program.kernels.count;
    reply->bytes = plan->program.bytes;
    reply->flops = plan->program.flops;
}

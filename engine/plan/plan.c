/* Reads the fields of a request, lowers its nodes and compiles what the reply needs. */
#include "engine/compile/compile.h"
#include "engine/graph/vmap.h"
#include "engine/plan/planner.h"

#include <string.h>

enum {
    INPUTS,
    NODES,
    OUTPUTS,
    GRADIENTS,
    ITERATE,
    ENCODING,
    DRY_RUN,
    PROFILE,
    TIMEOUT,
    FIELD_COUNT
};
static const char *const FIELD_NAMES[FIELD_COUNT] = {"inputs",    "nodes",   "outputs",
                                                     "gradients", "iterate", "encoding",
                                                     "dryRun",    "profile", "timeoutMs"};

static const char STAGE_IN_LOOP[] = "an op whose size depends on the data cannot be in a loop";

typedef struct {
    const cJSON *json[FIELD_COUNT];
    const Path *path[FIELD_COUNT];
} Fields;

Node *planner_stored(Planner *p, Value value)
{
    Graph *g = p->g;
    if (!value.imag)
        return value.real;
    Shape column = SHAPE(value.real->size, 1);
    return where(g, is_zero(g, positions(g, SHAPE(2))), reshape(g, value.real, column),
                 reshape(g, value.imag, column));
}

Value planner_value(Planner *p, const char *name, const Path *path)
{
    Value value = network_value(p->network, name, path);
    p->scope->at = p->host.pending ? p->host.pending->path : path;
    require(p, !p->host.pending || !p->steps, ERR_INVALID_REQUEST, "%s", STAGE_IN_LOOP);
    return value;
}

/* Returns the last node. */
static const Definition *add_nodes(Planner *p, const Fields *fields)
{
    const cJSON *nodes = fields->json[NODES], *node;
    const Definition *last = NULL;
    p->scope->at = fields->path[NODES];
    require(p, !nodes || cJSON_IsArray(nodes), ERR_INVALID_REQUEST,
            "nodes must be an array, not %s", json_kind(nodes));
    int index = 0;
    cJSON_ArrayForEach (node, nodes)
        last = network_add_node(p->network, node,
                                path_index(p->scope, fields->path[NODES], index++), false);
    return last;
}

static void add_result(Planner *p, Section section, const char *name, Value value)
{
    if (!value.real)
        return;
    Scope *home = &p->plan->scope;
    Tensor tensor = {value_dtype(value), value.real->shape, NULL};
    PUSH(home, p->results, (Result){section, scope_printf(home, "%s", name), tensor});
    PUSH(p->scope, p->nodes, planner_stored(p, value));
}

void planner_report(Planner *p, Section section, const cJSON *names, const Path *path,
                    const Value *values)
{
    bool is_list = cJSON_IsArray(names);
    int i = 0;
    for (const cJSON *item = is_list ? names->child : names; item;
         item = is_list ? item->next : NULL, i++) {
        const Path *at = is_list ? path_index(p->scope, path, i) : path;
        const char *name = json_string(p->scope, item, at, "the name of an output");
        TableEntry *entry = table_entry(&p->reported[section], name, strlen(name));
        require(p, !entry->value, ERR_DUPLICATE, "\"%.80s\" is asked for twice", name);
        entry->value = p;
        add_result(p, section, name, values ? values[i] : planner_value(p, name, at));
    }
}

static bool read_flag(Planner *p, const Fields *fields, int field)
{
    const cJSON *value = fields->json[field];
    p->scope->at = fields->path[field];
    require(p, !value || cJSON_IsBool(value), ERR_INVALID_REQUEST,
            "%s must be true or false, not %s", FIELD_NAMES[field], json_kind(value));
    return cJSON_IsTrue(value);
}

static void read_options(Planner *p, const Fields *fields)
{
    static const char *const encodings[] = {"json", "b64"};
    Reply *reply = &p->plan->reply;
    if (fields->json[ENCODING]) {
        const char *name =
            json_string(p->scope, fields->json[ENCODING], fields->path[ENCODING], "encoding");
        reply->base64 =
            json_key(p->scope, name, encodings, COUNT_OF(encodings), "encoding", "value");
    }
    reply->dry_run = read_flag(p, fields, DRY_RUN);
    p->plan->profiled = read_flag(p, fields, PROFILE);
    const cJSON *timeout = fields->json[TIMEOUT];
    p->scope->at = fields->path[TIMEOUT];
    require(p, !timeout || (cJSON_IsNumber(timeout) && timeout->valuedouble > 0),
            ERR_INVALID_REQUEST, "timeoutMs must be a positive number");
    p->plan->timeout = timeout ? timeout->valuedouble / 1000 : 0;
}

/* The plan computes only what the host function needs. */
static void end_stage(Planner *p)
{
    Stage stage = *p->host.pending;
    Scope *home = &p->plan->scope;
    p->scope->at = stage.path;
    require(p, !p->steps, ERR_INVALID_REQUEST, "%s", STAGE_IN_LOOP);
    p->results.count = p->nodes.count = 0;
    for (int i = 0; i < stage.inputs.count; i++)
        add_result(p, SECTION_OUTPUTS, "", (Value){stage.inputs.at[i], NULL});
    stage.inputs = (NodeList){0};
    stage.path = path_copy(home, stage.path);
    p->plan->stage = scope_copy(home, &stage, sizeof stage);
}

static void report_output(Planner *p, const char *name)
{
    add_result(p, SECTION_OUTPUTS, name, planner_value(p, name, NULL));
}

static void report_results(Planner *p, const Fields *fields, const Definition *last,
                           Definition *gradients)
{
    const Model *model = p->request->model;
    p->scope->at = NULL;
    if (fields->json[OUTPUTS])
        planner_report(p, SECTION_OUTPUTS, fields->json[OUTPUTS], fields->path[OUTPUTS], NULL);
    else if (model)
        for (int i = 0; i < model->info.outputs.count; i++)
            report_output(p, model->info.outputs.at[i].name);
    else if (last)
        report_output(p, definition_name(last));
    else
        require(p, gradients, ERR_INVALID_REQUEST,
                "the request asks for nothing: give nodes, outputs or gradients");
    if (gradients)
        planner_report(p, SECTION_GRADIENTS, json_get(fields->json[GRADIENTS], "wrt"),
                       path_key(p->scope, fields->path[GRADIENTS], "wrt"),
                       definition_outputs(p->network, gradients).at);
    loop_resolve(p);
}

static void lower_request(Planner *p, const Fields *fields)
{
    p->host.step = fill(p->g, DT_INT32, SCALAR, 0);
    if (fields->json[ITERATE])
        loop_read(p, fields->json[ITERATE], fields->path[ITERATE]);
    planner_add_inputs(p, fields->json[INPUTS]);
    const Definition *last = add_nodes(p, fields);
    Definition *gradients = NULL;
    if (fields->json[GRADIENTS])
        gradients =
            network_add_block(p->network, "Grad", fields->json[GRADIENTS], fields->path[GRADIENTS]);
    network_resolve(p->network);
    planner_check_inputs(p, fields->json[INPUTS], fields->json[OUTPUTS]);
    report_results(p, fields, last, gradients);
    if (p->host.pending)
        end_stage(p);
    else
        network_check_rest(p->network);
}

/* Keeps the checks that guard something the request needs. */
static void add_checks(Planner *p)
{
    if (p->host.checks.count == 0)
        return;
    int results = p->nodes.count;
    loop_add_nodes(p);
    NodeList needed = graph_reachable(p->g, p->nodes.at, p->nodes.count);
    p->nodes.count = results;
    bool *is_needed = NEW(p->scope, bool, p->g->nodes.count);
    for (int i = 0; i < needed.count; i++)
        is_needed[needed.at[i]->id] = true;

    Scope *home = &p->plan->scope;
    for (int i = 0; i < p->host.checks.count; i++) {
        const Check *check = &p->host.checks.at[i];
        if (!is_needed[check->guard->id])
            continue;
        PUSH(p->scope, p->nodes, loop_accumulate(p, check->greatest));
        PUSH(home, p->plan->checks,
             (Check){.limit = check->limit,
                     .subject = scope_printf(home, "%s", check->subject),
                     .exact = check->exact,
                     .path = path_copy(home, check->path)});
    }
}

/* Gives every input and every result a leading axis with a row for each request. */
static void add_batch_axis(Planner *p)
{
    NodeList order = graph_reachable(p->g, p->nodes.at, p->nodes.count), inputs = {0},
             stacked = {0};
    for (int i = 0; i < order.count; i++) {
        Node *x = order.at[i];
        if (x->kind == NODE_INPUT) {
            PUSH(p->scope, inputs, x);
            PUSH(p->scope, stacked,
                 input(p->g, x->input_index, x->dtype,
                       shape_inserting(p->g, x->shape, 0, p->request->batch_size)));
        }
    }
    vmap(p->g, p->request->batch_size, p->nodes, inputs, stacked.at);
}

static size_t largest_tensor(const Program *program)
{
    size_t largest = program->setup ? largest_tensor(program->setup) : 0;
    for (int k = 0; k < program->kernels.count; k++)
        for (int i = 0; i < program->kernels.at[k].binding_count; i++)
            largest = MAX(largest, program->kernels.at[k].bindings[i].span.bytes);
    for (int i = 0; i < program->results.count; i++)
        largest = MAX(largest, program->results.at[i].bytes);
    return largest;
}

/* Within a program, equal sources are one string. */
static int distinct_kernels(Scope *scope, const Program *program)
{
    Table sources = {.scope = scope};
    for (int k = 0; k < program->kernels.count; k++)
        table_entry(&sources, &program->kernels.at[k].source.bytes, sizeof(void *));
    return (int)sources.count + (program->setup ? distinct_kernels(scope, program->setup) : 0);
}

void plan_build(Plan *plan, Scope *scope, const Request *request, const EngineConfig *config,
                const Target *target)
{
    Planner planner = {.scope = scope,
                       .plan = plan,
                       .request = request,
                       .config = config,
                       .sources.scope = scope,
                       .carried.scope = scope},
            *p = &planner;
    p->g = graph_create(scope, config->max_nodes);
    p->network = network_create(p->g, &p->host);
    for (int i = 0; i < SECTION_COUNT; i++)
        p->reported[i].scope = scope;
    Fields fields;
    for (int i = 0; i < FIELD_COUNT; i++)
        fields.path[i] = path_key(scope, NULL, FIELD_NAMES[i]);
    json_members(scope, json_parse(scope, request->skeleton), NULL, FIELD_NAMES, FIELD_COUNT,
                 "a request", "field", fields.json);
    read_options(p, &fields);
    lower_request(p, &fields);
    add_checks(p);
    loop_add_nodes(p);
    if (request->batch_size > 1)
        add_batch_axis(p);

    scope->at = NULL;
    plan->program =
        compile(p->g, p->nodes.at, p->nodes.count,
                (CompileOptions){target, config->unfused, p->steps > 0,
                                 request->model ? request->model->id : 0, plan->profiled},
                &plan->scope);
    loop_finish(p, target);
    plan->distinct_kernels = distinct_kernels(scope, &plan->program);
    plan->largest_tensor = largest_tensor(&plan->program);
    Reply *reply = &plan->reply;
    reply->results = p->results.at;
    reply->result_count = p->results.count;
    reply->steps = p->steps;
    reply->kernels = plan->program.kernels.count;
    reply->bytes = plan->program.bytes;
    reply->flops = plan->program.flops * MAX(plan->program.loop.steps, 1);
    for (int i = 0; i < reply->result_count; i++)
        plan->result_bytes += tensor_words(&reply->results[i].tensor) * sizeof(Word);
}

static void check_bytes(Scope *scope, size_t bytes, const char *need, const char *flag,
                        int64_t limit)
{
    if (bytes > (size_t)limit)
        scope_fail(scope, ERR_LIMIT_EXCEEDED, "%s %zu MiB, and the limit (%s) is %lld MiB", need,
                   CEIL_DIV(bytes, 1 << 20), flag, (long long)(limit >> 20));
}

/* What is computed from weights alone counts too, though only a first request does that work. */
void plan_check_cost(const Plan *plan, Scope *scope, const EngineConfig *config)
{
    const Program *setup = plan->program.setup;
    check_bytes(scope, plan->result_bytes, "the results would take", "--max-result",
                config->max_result);
    check_bytes(scope, MAX(plan->reply.bytes, setup ? setup->bytes : 0), "the request needs",
                "--max-memory", config->max_memory);
    check_bytes(scope, plan->largest_tensor, "a tensor would take", "--max-tensor",
                config->max_tensor);
    if (plan->distinct_kernels > config->max_kernels)
        scope_fail(scope, ERR_LIMIT_EXCEEDED,
                   "the request needs %d distinct kernels, and the limit (--max-kernels) is %d",
                   plan->distinct_kernels, config->max_kernels);
    double flops = plan->reply.flops + (setup ? setup->flops : 0);
    if (flops > config->max_flops)
        scope_fail(scope, ERR_LIMIT_EXCEEDED,
                   "the request needs about %.3g operations, and the limit (--max-flops) is %.3g",
                   flops, config->max_flops);
}

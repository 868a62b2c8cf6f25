#include "engine/plan/build.h"

#include "engine/compile/compile.h"
#include "engine/compile/passes/demote.h"
#include "engine/compile/passes/trim.h"
#include "engine/graph/vmap.h"
#include "engine/plan/explain.h"
#include "engine/plan/inputs.h"
#include "engine/plan/iterate.h"

/* The plan computes only what the host function needs. */
static void end_stage(Planner *p)
{
    Stage stage = *p->host.pending;
    Scope *home = &p->plan->scope;
    p->scope->at = stage.path;
    require(p, !host_is_stuck(&p->host), ERR_INVALID_REQUEST,
            "an op whose size depends on the data cannot be in a loop");
    p->results.count = p->nodes.count = 0;
    for (int i = 0; i < stage.inputs.count; i++)
        planner_add_result(p, SECTION_OUTPUTS, "", (Value){stage.inputs.at[i], NULL});
    stage.inputs = (NodeList){0};
    stage.path = path_copy(home, stage.path);
    p->plan->stage = scope_copy(home, &stage, sizeof stage);
}

static void report_output(Planner *p, const char *name)
{
    planner_add_result(p, SECTION_OUTPUTS, name, planner_value(p, (TensorName){name}));
}

static void report_gradients(Planner *p, Definition *block)
{
    const NodeSpec *spec = p->query->gradients;
    TensorNames wrt = {0};
    for (int i = 0; i < spec->inputs.count; i++)
        if (spec->inputs.at[i].input == DERIVATIVE_WRT)
            PUSH(p->scope, wrt, (TensorName){spec->inputs.at[i].name, spec->inputs.at[i].path});
    planner_report(p, SECTION_GRADIENTS, wrt, definition_outputs(p->network, block).at);
}

static void report_results(Planner *p, Definition *gradients)
{
    const Model *model = p->request->model;
    const Query *query = p->query;
    const Explanation *explanation = p->request->explanation;
    p->scope->at = NULL;
    if (query->outputs)
        planner_report(p, SECTION_OUTPUTS, *query->outputs, NULL);
    else if (model)
        for (int i = 0;
             i < model->info.outputs.count && (!explanation || explanation->reports_outputs); i++)
            report_output(p, model->info.outputs.at[i].name);
    else if (query->nodes.count)
        report_output(p, query->nodes.at[query->nodes.count - 1].name);
    else
        require(p, gradients, ERR_INVALID_REQUEST,
                "the request asks for nothing: give nodes, outputs or gradients");
    if (gradients)
        report_gradients(p, gradients);
    if (explanation)
        explain_report(p);
}

/* Returns the number of steps that "iterate" ran, or NULL. */
static Node *lower_request(Planner *p)
{
    const Query *query = p->query;
    p->host.step = fill(p->g, DT_INT32, SCALAR, 0);
    iterate_begin(p);
    planner_add_inputs(p);
    for (int i = 0; i < query->nodes.count; i++)
        network_add_node(p->network, &query->nodes.at[i], false);
    if (p->request->model)
        model_define(p->request->model, p->g, p->network, NULL);
    Definition *gradients =
        query->gradients ? network_add_node(p->network, query->gradients, false) : NULL;
    if (p->request->explanation)
        explain_begin(p);
    network_resolve(p->network);
    planner_check_inputs(p);
    report_results(p, gradients);
    Node *steps = iterate_end(p);
    if (p->host.pending)
        end_stage(p);
    else
        network_check_rest(p->network);
    return steps;
}

/* Keeps the checks that guard something the request needs. */
static void add_checks(Planner *p)
{
    if (p->host.checks.count == 0)
        return;
    NodeList needed = graph_reachable(p->g, p->nodes.at, p->nodes.count);
    bool *is_needed = NEW(p->scope, bool, p->g->nodes.count);
    for (int i = 0; i < needed.count; i++)
        is_needed[needed.at[i]->id] = true;

    Scope *home = &p->plan->scope;
    for (int i = 0; i < p->host.checks.count; i++) {
        const Check *check = &p->host.checks.at[i];
        if (!is_needed[check->guard->id])
            continue;
        PUSH(p->scope, p->nodes, check->greatest);
        PUSH(home, p->plan->checks,
             (Check){.limit = check->limit,
                     .subject = scope_printf(home, "%s", check->subject),
                     .exact = check->exact,
                     .path = path_copy(home, check->path)});
    }
}

/* Notes the results that a careful plan could change. */
static void note_derived(Planner *p)
{
    Graph *g = p->g;
    if (g->derivatives.count == 0 || g->careful)
        return;
    Table found = {scope_child(p->scope)};
    for (int i = 0; i < g->derivatives.count; i++)
        node_put(&found, g->derivatives.at[i], g);
    find_dependents(g, g->nodes, &found, false);
    bool *derived = NEW(&p->plan->scope, bool, p->results.count);
    for (int i = 0; i < p->results.count; i++)
        derived[i] = node_get(&found, p->nodes.at[i]);
    scope_free(found.scope);
    p->plan->derived = derived;
}

/* Notes what the target lacks for this node, and returns false. */
static bool lacks(Planner *p, ErrorCode code, const Node *node, const char *need)
{
    const char *name = node->origin ? node->origin : "an input";
    p->plan->lack = (Lack){code, scope_printf(&p->plan->scope, "\"%.80s\" %s", name, need)};
    return false;
}

/* Returns false if the graph calls a routine. */
static bool do_without_routines(Planner *p)
{
    bool any = false;
    for (int id = 0; id < p->g->nodes.count && !any; id++)
        any = p->g->nodes.at[id]->kind == NODE_LINALG;
    NodeList needed = graph_reachable(p->g, p->nodes.at, any ? p->nodes.count : 0);
    for (int i = 0; i < needed.count; i++)
        if (needed.at[i]->kind == NODE_LINALG)
            return lacks(p, ERR_INVALID_REQUEST, needed.at[i],
                         "factorises or solves with a matrix, and GLES has no LAPACK");
    return true;
}

/* Returns false if the graph needs 64 bits. */
static bool fit_in_32_bits(Planner *p)
{
    p->g->spare_nodes = p->g->max_nodes;
    trim_loops(p->g, p->nodes.at, p->nodes.count);
    Demotion demotion = demote(p->g, p->nodes.at, p->nodes.count);
    const Node *obstacle = demotion.obstacle;
    if (obstacle)
        return lacks(p, ERR_DTYPE_MISMATCH, obstacle,
                     obstacle->dtype == DT_FLOAT64 ? "needs float64" LACKS_64_BITS
                                                   : "holds an integer beyond int32" LACKS_64_BITS);
    if (demotion.overflow) {
        PUSH(p->scope, p->nodes, offset(p->g, cast(p->g, demotion.overflow, DT_INT32), INT32_MIN));
        p->plan->demoted = true;
    }
    return true;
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
    size_t largest = 0;
    for (int i = 0; i < program->setups.count; i++) {
        size_t bytes = largest_tensor(&program->setups.at[i]);
        largest = MAX(largest, bytes);
    }
    for (int k = 0; k < program->kernels.count; k++)
        for (int i = 0; i < program->kernels.at[k].binding_count; i++)
            largest = MAX(largest, program->kernels.at[k].bindings[i].place.span.bytes);
    for (int i = 0; i < program->results.count; i++)
        largest = MAX(largest, program->results.at[i].bytes);
    return largest;
}

static int distinct_kernels(Scope *scope, const Program *program)
{
    Table of_setups = {scope};
    for (int i = 0; i < program->setups.count; i++)
        for (int k = 0; k < program->setups.at[i].definitions.count; k++)
            table_entry(&of_setups, &program->setups.at[i].definitions.at[k].key.hash,
                        sizeof(uint64_t));
    return program->definitions.count + (int)of_setups.count;
}

static bool streams_weights(const Program *program)
{
    const double cached = 8 << 20, operations_for_a_byte = 10, least_share = 0.08;
    double bytes = 0;
    for (int i = 0; i < program->steps.count; i++) {
        const Step *step = &program->steps.at[i];
        const Binding *b =
            step->loop ? NULL : kernel_streamed_weight(&program->kernels.at[step->kernel]);
        bytes += b ? (double)b->place.span.bytes : 0;
    }
    return bytes >= cached && bytes * operations_for_a_byte >= least_share * program->flops;
}

/* A model with no free size but its batch is mostly asked about one example, as in its warm-up. */
static bool has_usual_sizes(const Request *request)
{
    bool usual = request->model;
    for (int i = 0; usual && i < request->input_count && request->inputs[i].name; i++) {
        const TensorSpec *spec = model_expects(request->model, request->inputs[i].name);
        if (request->inputs[i].use != INPUT_PLAIN)
            continue;
        Shape shape = spec ? spec->shape : request->inputs[i].tensor.shape;
        shape.dim[0] = shape.dim[0] < 0 ? 1 : shape.dim[0];
        usual = shape_equal(&shape, &request->inputs[i].tensor.shape);
    }
    return usual && (!request->input_count || request->inputs[request->input_count - 1].name);
}

/* Gives the planner an empty graph. */
static void begin_graph(Planner *p, Planner given)
{
    *p = given;
    p->sources.scope = p->carried.scope = p->scope;
    p->g = graph_create(p->scope, p->config->max_nodes);
    p->g->careful = p->request->careful;
    p->g->max_steps = p->config->max_steps;
    p->network = network_create(p->g, &p->host);
    for (int i = 0; i < SECTION_COUNT; i++)
        p->reported[i].scope = p->scope;
    p->plan->feeds.count = 0;
}

void plan_build(Plan *plan, Scope *scope, const Request *request, const EngineConfig *config,
                const Target *target)
{
    const Query *query = request->text ? request->read(scope, request->text) : request->query;
    plan->reply = (Reply){.base64 = query->base64, .dry_run = query->dry_run};
    plan->profiled = query->profile;
    plan->timeout = query->timeout;
    Planner planner, *p = &planner, given = {scope,          .plan = plan,     .request = request,
                                             .query = query, .config = config, .target = target};
    begin_graph(p, given);
    Node *steps = lower_request(p);
    if ((given.found_layer = p->found_layer)) {
        begin_graph(p, given);
        steps = lower_request(p);
    }
    note_derived(p);
    add_checks(p);
    if (steps)
        PUSH(scope, p->nodes, steps);
    if ((!target->has_routines && !do_without_routines(p)) ||
        (!target->has_64_bits && !fit_in_32_bits(p)))
        return;
    if (request->batch_size > 1)
        add_batch_axis(p);

    scope->at = NULL;
    Target wished = *target;
    wished.any_size &=
        !request->exact_sizes && request->batch_size <= 1 && !has_usual_sizes(request);
    plan->exact_sizes = !wished.any_size;
    plan->tier = wished.any_size ? TIER_ANY_SIZE : TIER_FINAL;
    plan->program =
        compile(p->g, p->nodes.at, p->nodes.count,
                (CompileOptions){&wished, config->unfused, request->model ? request->model->id : 0,
                                 plan->profiled,
                                 !config->unfused && !request->careful && request->batch_size <= 1},
                &plan->scope);
    plan->distinct_kernels = distinct_kernels(scope, &plan->program);
    plan->streams_weights = streams_weights(&plan->program);
    plan->largest_tensor = largest_tensor(&plan->program);
    Reply *reply = &plan->reply;
    reply->results = p->results.at;
    reply->result_count = p->results.count;
    reply->steps = steps ? p->loop.steps : 0;
    reply->kernels = plan->program.kernels.count;
    reply->bytes = plan->program.bytes;
    reply->flops = plan->program.flops;
    for (int i = 0; i < reply->result_count; i++)
        plan->result_bytes += tensor_words(&reply->results[i].tensor) * sizeof(Word);
}

#include "engine/plan/inputs.h"

/* Numbers without a stated dtype, in one that an op needs. A carried input is converted on the
 * device, since its text holds only the first step's value. */
static Node *reread(void *source_pointer, DType dtype)
{
    Source *source = source_pointer;
    Planner *p = source->planner;
    if (source->as[dtype])
        return source->as[dtype];
    if (!source->carried)
        return source->as[dtype] =
                   planner_feed(p, (Feed){source->feed.input, dtype}, source->input->tensor.shape);
    return source->as[dtype] = checked_cast(p->g, &p->host, source->as[source->feed.dtype], dtype);
}

static void add_source(Planner *p, const char *name, const Path *path, Source given)
{
    Source *source = scope_copy(p->scope, &given, sizeof given);
    source->planner = p;
    source->carried = table_named(&p->carried, name);
    table_put(&p->sources, name, source);
    p->g->origin = name;
    Node *x = planner_feed(p, source->feed, source->input->tensor.shape);
    x = source->as[source->feed.dtype] = source->carried ? loop_carry(&p->loop, x) : x;
    Argument argument = {
        .path = path, .reread = source->input->reread ? reread : NULL, .source = source};
    argument.value =
        source->feed.dtype == DT_COMPLEX64 ? value_of_pairs(p->g, x) : (Value){x, NULL};
    network_add_input(p->network, name, argument);
    p->g->origin = NULL;
}

/* Numbers without a dtype take the declared one. So do others, but no float becomes an integer. */
static void fit_declaration(Planner *p, Source *source, const TensorSpec *spec)
{
    const Tensor *tensor = &source->input->tensor;
    bool fits = spec->shape.rank < 0 || spec->shape.rank == tensor->shape.rank;
    for (int axis = 0; fits && axis < spec->shape.rank; axis++)
        fits = spec->shape.dim[axis] < 0 || spec->shape.dim[axis] == tensor->shape.dim[axis];
    require(p, fits, ERR_SHAPE_MISMATCH, "the model's \"%.80s\" has shape %s, not %s", spec->name,
            shape_text(p->scope, &spec->shape), shape_text(p->scope, &tensor->shape));
    source->feed.dtype = spec->dtype;
    bool converts = source->input->reread || DTYPES[tensor->dtype].kind <= DTYPES[spec->dtype].kind;
    require(p, tensor->dtype == spec->dtype || (converts && spec->dtype != DT_COMPLEX64),
            ERR_DTYPE_MISMATCH, "the model's \"%.80s\" is %s, not %s", spec->name,
            dtype_name(spec->dtype), dtype_name(tensor->dtype));
}

static void add_carried_weights(Planner *p, const Model *model)
{
    for (int i = 0; i < model->weights.count && p->carried.count; i++) {
        const Weight *stored = model->weights.at[i];
        const char *name = stored->spec.name;
        if (!table_named(&p->carried, name) || network_defines(p->network, name))
            continue;
        Input *start = scope_copy(p->scope, &(Input){.tensor = stored->tensor}, sizeof(Input));
        add_source(
            p, name, NULL,
            (Source){.input = start, .feed = {FEED_DATA, stored->spec.dtype, stored->tensor.data}});
    }
}

void planner_add_inputs(Planner *p)
{
    const Model *model = p->request->model;
    int index = 0;
    for (; index < p->request->input_count && p->request->inputs[index].name; index++) {
        const Input *given = &p->request->inputs[index];
        if (given->use != INPUT_PLAIN)
            continue;
        const Path *path = p->scope->at = input_path(p->scope, given);
        DType dtype = given->reread ? default_float(p->query->doubles) : given->tensor.dtype;
        Source source = {.input = given, .feed = {index, dtype}};
        const TensorSpec *spec = model ? model_expects(model, given->name) : NULL;
        if (spec)
            fit_declaration(p, &source, spec);
        add_source(p, model_real_name(model, given->name), path, source);
    }
    /* Those without names are the results of stages. */
    for (; index < p->request->input_count; index++) {
        const Input *answer = &p->request->inputs[index];
        PUSH(p->scope, p->host.answers,
             answer->keyed ? constant(p->g, &answer->tensor)
                           : planner_feed(p, (Feed){index, DT_INT32}, answer->tensor.shape));
    }
    p->host.entropy = planner_feed(p, (Feed){FEED_ENTROPY, DT_INT32}, SCALAR);
    if (model)
        add_carried_weights(p, model);
}

static void note_names(Table *table, TensorNames names)
{
    for (int i = 0; i < names.count; i++)
        table_put(table, names.at[i].name, &names.at[i]);
}

/* The names that the query uses outside its nodes. */
static Table names_listed(const Planner *p)
{
    Table listed = {.scope = p->scope};
    if (p->request->explanation && p->request->explanation->of.name)
        table_put(&listed, p->request->explanation->of.name, p);
    const Iterate *loop = p->query->iterate;
    if (p->query->outputs)
        note_names(&listed, *p->query->outputs);
    if (!loop)
        return listed;
    note_names(&listed, loop->trace);
    for (int i = 0; i < loop->carry.count; i++)
        table_put(&listed, loop->carry.at[i].next.name, loop);
    if (loop->until.name)
        table_put(&listed, loop->until.name, loop);
    return listed;
}

void planner_check_inputs(Planner *p)
{
    const Request *request = p->request;
    const Model *model = request->model;
    if (!model)
        return;
    Table listed = names_listed(p);
    for (int i = 0; i < request->input_count && request->inputs[i].name; i++) {
        const char *name = model_real_name(model, request->inputs[i].name);
        if (request->inputs[i].use != INPUT_PLAIN || table_named(&model->names, name) ||
            network_uses(p->network, name) || table_named(&p->carried, name) ||
            table_named(&listed, name))
            continue;
        p->scope->at = input_path(p->scope, &request->inputs[i]);
        network_fail_unknown(p->network, name);
    }
}

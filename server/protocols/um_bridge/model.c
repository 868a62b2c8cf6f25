#include "server/protocols/um_bridge/model.h"

#include "server/protocols/um_bridge/routes.h"

#include <string.h>

const char *const UM_FIELDS[UM_FIELD_COUNT] = {"input",  "sens",  "vec",    "name",
                                               "outWrt", "inWrt", "inWrt1", "inWrt2"};

static void take_model(Exchange *exchange)
{
    UmRequest *request = exchange->state;
    request->model = exchange->model->model;
    request->info = model_info(request->model);
    request->next(exchange);
}

void um_request_read(Exchange *exchange, Step *step)
{
    UmRequest *request = exchange->state = NEW(exchange->scope, UmRequest, 1);
    *request = (UmRequest){exchange->scope, .next = step};
    Scanner s = scanner_create(exchange->scope, exchange->body, exchange->body_length);
    Members members = {&s, NULL, UM_FIELDS, UM_FIELD_COUNT};
    for (int field; (field = members_next(&members)) >= 0;) {
        if (field < UM_NAME)
            request->vectors[field] = payload_find(&s, members.at);
        else
            request->values[field] = members_tree(&s);
    }
    scan_end(&s);
    request->name = json_string(s.scope, request->values[UM_NAME], NULL, "the model's name");
    exchange_with_model(exchange, (ModelName){request->name, NO_VERSION}, take_model);
}

static bool is_fixed_from(const Shape *shape, int first)
{
    for (int axis = first; axis < shape->rank; axis++)
        if (shape->dim[axis] < 0)
            return false;
    return true;
}

static bool is_real_of_known_rank(const TensorSpec *spec)
{
    return spec->shape.rank >= 0 && spec->dtype != DT_COMPLEX64;
}

/* The first input or output that cannot be a vector of fixed size, or NULL. */
static const TensorSpec *obstacle(const ModelInfo *info)
{
    for (int i = 0; i < info->inputs.count; i++)
        if (!is_real_of_known_rank(&info->inputs.at[i]) ||
            !is_fixed_from(&info->inputs.at[i].shape, 1))
            return &info->inputs.at[i];
    for (int i = 0; i < info->outputs.count; i++)
        if (!is_real_of_known_rank(&info->outputs.at[i]))
            return &info->outputs.at[i];
    return NULL;
}

static bool any_float(const TensorSpec *specs, int count)
{
    for (int i = 0; i < count; i++)
        if (dtype_is_float(specs[i].dtype))
            return true;
    return false;
}

static bool is_differentiable(const ModelInfo *info)
{
    return !obstacle(info) && any_float(info->inputs.at, info->inputs.count) &&
           any_float(info->outputs.at, info->outputs.count);
}

void um_require_support(const UmRequest *request, bool derivatives)
{
    const TensorSpec *spec = obstacle(request->info);
    require(request, !spec, ERR_UNSUPPORTED,
            "\"%.80s\" of the model \"%.80s\" is not a real vector of fixed size",
            signature_name(spec), request->name);
    require(request, !derivatives || is_differentiable(request->info), ERR_UNSUPPORTED,
            "the model \"%.80s\" has no derivatives, for want of a float input and output",
            request->name);
}

Shape um_input_shape(const UmRequest *request, int index)
{
    Shape shape = request->info->inputs.at[index].shape;
    shape.dim[0] = shape.dim[0] < 0 ? 1 : shape.dim[0];
    return shape;
}

static void take_dry_run(Exchange *exchange)
{
    UmRequest *request = exchange->state;
    request->dry_run = exchange->job;
    exchange->job = NULL;
    request->next(exchange);
}

/* A free size of an output need not be the batch's own, so a dry run settles it. */
void um_find_output_shapes(Exchange *exchange, Step *step)
{
    UmRequest *request = exchange->state;
    const ModelInfo *info = request->info;
    bool fixed = true;
    for (int i = 0; i < info->outputs.count; i++)
        fixed &= is_fixed_from(&info->outputs.at[i].shape, 0);
    if (fixed) {
        step(exchange);
        return;
    }
    Invocation call = invocation_create(request->scope, request->model);
    Word *unread = NEW(request->scope, Word, 1);
    for (int i = 0; i < info->inputs.count; i++)
        invocation_set(&call, i,
                       (Tensor){info->inputs.at[i].dtype, um_input_shape(request, i), unread});
    call.query.dry_run = true;
    request->next = step;
    exchange_plan(exchange, invocation_request(&call), take_dry_run);
}

Shape um_output_shape(const UmRequest *request, int index)
{
    const Shape *declared = &request->info->outputs.at[index].shape;
    if (is_fixed_from(declared, 0))
        return *declared;
    require(request, request->dry_run->complete, ERR_UNSUPPORTED,
            "the sizes of the model \"%.80s\" depend on its data", request->name);
    return request->dry_run->reply.results[index].tensor.shape;
}

static void list_models(Exchange *exchange)
{
    ModelStatusList all = exchange_list_models(exchange, NULL);
    Text *json = &exchange->reply;
    text_add(json, "{\"protocolVersion\":1.0,\"models\":[");
    const ModelStatus *latest = NULL;
    for (int i = 0, listed = 0; i < all.count; i++) {
        latest = all.at[i].model ? &all.at[i] : latest;
        if (i + 1 < all.count && !strcmp(all.at[i].name, all.at[i + 1].name))
            continue;
        if (latest && !obstacle(model_info(latest->model))) {
            text_append(json, ",", listed++ > 0);
            text_quote(json, latest->name);
        }
        latest = NULL;
    }
    text_add(json, "]}\n");
}

static void load_next(Exchange *exchange)
{
    store_refresh(exchange->services->store, exchange->scope, exchange->store_name, false);
    um_info(exchange);
}

/* A client gives up on a model that is not listed, so at the start this waits for them all. */
void um_info(Exchange *exchange)
{
    ModelStatusList all = store_settled(exchange->services->store)
                              ? (ModelStatusList){0}
                              : exchange_list_models(exchange, NULL);
    for (int i = 0; i < all.count; i++) {
        if (all.at[i].state == MODEL_LOADING) {
            exchange_then_in_store(exchange, all.at[i].name, load_next);
            return;
        }
    }
    list_models(exchange);
}

static void write_support(Exchange *exchange)
{
    const ModelInfo *info = ((const UmRequest *)exchange->state)->info;
    const char *derived = is_differentiable(info) && exchange->role == ROLE_FULL ? "true" : "false";
    text_printf(&exchange->reply,
                "{\"support\":{\"Evaluate\":%s,\"Gradient\":%s,\"ApplyJacobian\":%s,"
                "\"ApplyHessian\":%s}}\n",
                obstacle(info) ? "false" : "true", derived, derived, derived);
}

void um_model_info(Exchange *exchange)
{
    um_request_read(exchange, write_support);
}

static void write_sizes(Exchange *exchange, const char *key, int count,
                        Shape (*shape_of)(const UmRequest *, int))
{
    text_printf(&exchange->reply, "{\"%s\":[", key);
    for (int i = 0; i < count; i++) {
        Shape shape = shape_of(exchange->state, i);
        text_printf(&exchange->reply, i ? ",%lld" : "%lld", (long long)shape_size(&shape));
    }
    text_add(&exchange->reply, "]}\n");
}

static void write_input_sizes(Exchange *exchange)
{
    const UmRequest *request = exchange->state;
    um_require_support(request, false);
    write_sizes(exchange, "inputSizes", request->info->inputs.count, um_input_shape);
}

void um_input_sizes(Exchange *exchange)
{
    um_request_read(exchange, write_input_sizes);
}

static void write_output_sizes(Exchange *exchange)
{
    const UmRequest *request = exchange->state;
    write_sizes(exchange, "outputSizes", request->info->outputs.count, um_output_shape);
}

static void find_output_sizes(Exchange *exchange)
{
    um_require_support(exchange->state, false);
    um_find_output_shapes(exchange, write_output_sizes);
}

void um_output_sizes(Exchange *exchange)
{
    um_request_read(exchange, find_output_sizes);
}

void um_refuse_shared_memory(Exchange *exchange)
{
    fail(exchange, ERR_UNSUPPORTED, "this server shares no memory; send the vectors in the body");
}

/* UM-Bridge's four operations. With f the output outWrt and x the inputs, the derivatives are nodes
 * added to the model's:
 *
 *     Gradient        Grad(f, x[inWrt], sens)
 *     ApplyJacobian   Jvp(f, x[inWrt], vec)
 *     ApplyHessian    Jvp(Grad(f, x[inWrt1], sens), x[inWrt2], vec) */
#include "engine/base/table.h"
#include "server/codec/tensor_write.h"
#include "server/protocols/um_bridge/model.h"
#include "server/protocols/um_bridge/routes.h"

typedef struct {
    Scope *scope;
    const UmRequest *request;
    Invocation call;
} Operation;

static Tensor read_vector(const Payload *payload, DType dtype, Shape shape)
{
    Tensor vector = payload_read(payload, dtype);
    const Scanner *s = &payload->text;
    require(s, vector.shape.rank == 1, ERR_INVALID_TENSOR, "a vector must be a list of numbers");
    require(s, vector.shape.dim[0] == shape_size(&shape), ERR_SHAPE_MISMATCH,
            "the vector must have %lld elements, not %d", (long long)shape_size(&shape),
            vector.shape.dim[0]);
    vector.shape = shape;
    return vector;
}

static const Payload *vector_field(Operation *op, UmField field)
{
    const Payload *payload = &op->request->vectors[field];
    op->scope->at = payload->path;
    require(op, payload->path, ERR_INVALID_REQUEST, "%s is missing", UM_FIELDS[field]);
    return payload;
}

static void read_inputs(Operation *op)
{
    const ModelInfo *info = op->request->info;
    const Payload *list = vector_field(op, UM_INPUT);
    Scanner s = list->text;
    require(op, *s.at == '[', ERR_INVALID_REQUEST, "input must be a list of vectors");
    int count = 0;
    bool more = scan_open(&s);
    for (; more && count < info->inputs.count; count++, more = scan_next(&s, ']')) {
        Payload vector = payload_find(&s, path_index(op->scope, list->path, count));
        invocation_set(
            &op->call, count,
            read_vector(&vector, info->inputs.at[count].dtype, um_input_shape(op->request, count)));
    }
    op->scope->at = list->path;
    require(op, !more && count == info->inputs.count, ERR_INVALID_REQUEST,
            "input must hold %d vector%s", info->inputs.count, info->inputs.count == 1 ? "" : "s");
}

static Operation begin(const Exchange *exchange, bool derivatives)
{
    Operation op = {exchange->scope, exchange->state};
    um_require_support(op.request, derivatives);
    op.call = invocation_create(op.scope, op.request->model);
    read_inputs(&op);
    return op;
}

static int read_index(Operation *op, UmField field)
{
    const ModelInfo *info = op->request->info;
    const TensorSpec *specs = field == UM_OUT_WRT ? info->outputs.at : info->inputs.at;
    int count = field == UM_OUT_WRT ? info->outputs.count : info->inputs.count;
    op->scope->at = NULL;
    int64_t index = members_whole(op->scope, op->request->values[field], UM_FIELDS[field]);
    require(op, index < count, ERR_INVALID_REQUEST, "%s must be from 0 to %d, not %lld",
            UM_FIELDS[field], count - 1, (long long)index);
    require(op, dtype_is_float(specs[index].dtype), ERR_DTYPE_MISMATCH,
            "%s names \"%.80s\", which is %s and has no derivative", UM_FIELDS[field],
            signature_name(&specs[index]), dtype_name(specs[index].dtype));
    return (int)index;
}

/* A suffix from this process's random seed keeps added nodes from colliding with the model's. The
 * names stay the same from one request to the next, and so does the plan. */
static const char *private_name(Operation *op, const char *role)
{
    return scope_printf(op->scope, "%s-%016llx", role, (unsigned long long)hash_bytes("", 0));
}

/* Adds a Grad along sens, or a Jvp along vec, and returns its name. */
static const char *add_derivative(Operation *op, const char *of, int wrt, UmField direction,
                                  DType dtype, Shape shape)
{
    const char *kind = direction == UM_SENS ? "Grad" : "Jvp", *name = private_name(op, kind);
    const char *inputs[] = {of, op->request->info->inputs.at[wrt].name,
                            private_name(op, UM_FIELDS[direction])};
    invocation_add(&op->call, inputs[2], read_vector(vector_field(op, direction), dtype, shape));
    NodeSpec node = {name, op_named(op->scope, kind)};
    for (int i = DERIVATIVE_OF; i <= DERIVATIVE_DIRECTION; i++)
        PUSH(op->scope, node.inputs, (NodeInput){i, inputs[i]});
    PUSH(op->scope, op->call.query.nodes, node);
    return name;
}

static const char *add_gradient(Operation *op, UmField wrt)
{
    int of = read_index(op, UM_OUT_WRT), input = read_index(op, wrt);
    return add_derivative(op, op->request->info->outputs.at[of].name, input, UM_SENS,
                          op->request->info->outputs.at[of].dtype,
                          um_output_shape(op->request, of));
}

static const char *add_jvp(Operation *op, const char *of, UmField wrt)
{
    int input = read_index(op, wrt);
    return add_derivative(op, of, input, UM_VEC, op->request->info->inputs.at[input].dtype,
                          um_input_shape(op->request, input));
}

static void write_vectors(Exchange *exchange, bool listed)
{
    const Reply *reply = &exchange->job->reply;
    text_add(&exchange->reply, listed ? "{\"output\":[" : "{\"output\":");
    for (int i = 0; i < reply->result_count; i++) {
        Tensor numbers = reply->results[i].tensor;
        numbers.dtype = numbers.dtype == DT_BOOL ? DT_INT32 : numbers.dtype;
        text_append(&exchange->reply, ",", i > 0);
        tensor_write_flat(&exchange->reply, &numbers);
    }
    text_add(&exchange->reply, listed ? "]}\n" : "}\n");
}

static void write_outputs(Exchange *exchange)
{
    write_vectors(exchange, true);
}

static void write_derivative(Exchange *exchange)
{
    write_vectors(exchange, false);
}

static void run_derivative(Operation *op, Exchange *exchange, const char *name)
{
    invocation_want(&op->call, name, NULL);
    exchange_run(exchange, invocation_request(&op->call), write_derivative);
}

static void evaluate(Exchange *exchange)
{
    Operation op = begin(exchange, false);
    exchange_run(exchange, invocation_request(&op.call), write_outputs);
}

void um_evaluate(Exchange *exchange)
{
    um_request_read(exchange, evaluate);
}

static void apply_jacobian(Exchange *exchange)
{
    Operation op = begin(exchange, true);
    const char *of = op.request->info->outputs.at[read_index(&op, UM_OUT_WRT)].name;
    run_derivative(&op, exchange, add_jvp(&op, of, UM_IN_WRT));
}

void um_apply_jacobian(Exchange *exchange)
{
    um_request_read(exchange, apply_jacobian);
}

static void gradient(Exchange *exchange)
{
    Operation op = begin(exchange, true);
    run_derivative(&op, exchange, add_gradient(&op, UM_IN_WRT));
}

static void prepare_gradient(Exchange *exchange)
{
    um_require_support(exchange->state, true);
    um_find_output_shapes(exchange, gradient);
}

void um_gradient(Exchange *exchange)
{
    um_request_read(exchange, prepare_gradient);
}

static void apply_hessian(Exchange *exchange)
{
    Operation op = begin(exchange, true);
    run_derivative(&op, exchange, add_jvp(&op, add_gradient(&op, UM_IN_WRT1), UM_IN_WRT2));
}

static void prepare_hessian(Exchange *exchange)
{
    um_require_support(exchange->state, true);
    um_find_output_shapes(exchange, apply_hessian);
}

void um_apply_hessian(Exchange *exchange)
{
    um_request_read(exchange, prepare_hessian);
}

/* Loads a model from its files, describes it, runs it with its gradient, and stores a copy. */
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/mutate.h"

#include <stdio.h>
#include <string.h>

static void write_file(Scope *scope, const char *name, const char *bytes, size_t length)
{
    FILE *file = fopen(scope_printf(scope, "%s/%s", fuzz_folder(), name), "wb");
    if (!file || fwrite(bytes, 1, length, file) != length || fclose(file))
        fuzz_fail("cannot write %s", name);
}

static void describe(Scope *scope, const Model *model)
{
    Text json = {.scope = scope};
    text_add(&json, "{");
    model_describe(model, &json, true);
    text_add(&json, "}");
    fuzz_require_json(json.bytes, json.length);
}

/* On zeros, with 2 for each free size. */
static void run(Engine *engine, Scope *scope, const Model *model, bool gradient)
{
    enum { MOST_WORDS = 1 << 16 };
    const ModelInfo *info = model_info(model);
    Input *inputs = NEW(scope, Input, info->inputs.count);
    for (int i = 0; i < info->inputs.count; i++) {
        const TensorSpec *spec = &info->inputs.at[i];
        Tensor *x = &inputs[i].tensor;
        *x = (Tensor){spec->dtype, spec->shape.rank < 0 ? SHAPE(-1) : spec->shape};
        for (int axis = 0; axis < x->shape.rank; axis++)
            x->shape.dim[axis] = x->shape.dim[axis] < 0 ? 2 : x->shape.dim[axis];
        if (tensor_words(x) > MOST_WORDS)
            return;
        x->data = NEW(scope, Word, tensor_words(x));
        inputs[i].name = spec->name;
    }
    NodeSpec block = {.op = op_named(scope, "Grad")};
    Query query = EMPTY_QUERY;
    if (gradient && info->inputs.count && info->outputs.count) {
        PUSH(scope, block.inputs, (NodeInput){DERIVATIVE_OF, info->outputs.at[0].name});
        PUSH(scope, block.inputs, (NodeInput){DERIVATIVE_WRT, info->inputs.at[0].name});
        query.gradients = &block;
    }
    Request request = {inputs, info->inputs.count, model, &query};
    fuzz_finish(scope, engine_prepare(engine, scope, &request));
}

static void exercise(const Trial *trial)
{
    Scope *scope = trial->scope;
    Engine *engine = fuzz_engine(trial->length);
    Error error;
    if (trial->length % 7 == 0) {
        Text inspection = {.scope = scope};
        model_inspect(fuzz_folder(), FUZZ_MAX_NODES, &inspection);
        fuzz_require_json(inspection.bytes, inspection.length);
    }
    Model *model = model_load(engine, fuzz_folder(), &error);
    if (!model)
        return;
    describe(scope, model_hand_to(scope, model));
    size_t choice = trial->length / FUZZ_ENGINES % 3;
    if (choice < 2) {
        run(engine, scope, model, choice);
        return;
    }
    FileContents file;
    describe(scope, model_compose(engine, scope, &(Request){.model = model}, &file));
}

/* The input is model.json, a line break and weights.bin. */
void fuzz_tfjs_model(const Trial *trial)
{
    size_t json = json_prefix_length(trial->bytes, trial->length);
    size_t weights = MIN(json + 1, trial->length);
    write_file(trial->scope, "model.json", trial->bytes, json);
    write_file(trial->scope, "weights.bin", trial->bytes + weights, trial->length - weights);
    exercise(trial);
}

void fuzz_stored_model(const Trial *trial)
{
    write_file(trial->scope, STORED_MODEL_FILE, trial->bytes, trial->length);
    exercise(trial);
}

void fuzz_onnx_model(const Trial *trial)
{
    write_file(trial->scope, "model.onnx", trial->bytes, trial->length);
    exercise(trial);
}

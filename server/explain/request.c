#include "server/explain/request.h"

#include "server/api/request_read.h"
#include "server/codec/members.h"
#include "server/explain/arguments.h"
#include "server/protocols/tf_serving/values.h"

#include <math.h>
#include <string.h>

enum {
    FIRST_STEPS = 16, /* of a path whose steps are not given */
    MOST_CHOSEN_STEPS = 512,
    DEFAULT_SAMPLES = 32,
    MOST_STEPS = 4096,
};

const char *const METHOD_NAMES[METHOD_COUNT] = {
    [METHOD_INTEGRATED_GRADIENTS] = "integrated_gradients",
    [METHOD_SALIENCY] = "saliency",
    [METHOD_INPUT_X_GRADIENT] = "input_x_gradient",
    [METHOD_SMOOTHGRAD] = "smoothgrad",
    [METHOD_GRAD_CAM] = "grad_cam",
};

typedef enum {
    METHOD,
    OF,
    TARGET,
    WRT,
    BASELINE,
    STEPS,
    LAYER,
    NOISE,
    SEED,
    HEATMAP,
    INSTANCES,
    INPUTS, /* This and those after it are read as for :run. */
    OUTPUTS,
    NODES,
    ENCODING,
    DEFAULT_FLOAT,
    PROFILE,
    TIMEOUT,
    FIELD_COUNT
} Field;

static const char *const FIELDS[FIELD_COUNT] = {
    "method",  "of",    "target",   "wrt",          "baseline",  "steps",
    "layer",   "noise", "seed",     "heatmap",      "instances", "inputs",
    "outputs", "nodes", "encoding", "defaultFloat", "profile",   "timeoutMs"};

#define ONLY(method) (1U << METHOD_##method)

/* The methods that have no use for a field. */
static const unsigned UNUSED_BY[FIELD_COUNT] = {
    [WRT] = ONLY(GRAD_CAM),
    [BASELINE] = ~ONLY(INTEGRATED_GRADIENTS),
    [STEPS] = ~(ONLY(INTEGRATED_GRADIENTS) | ONLY(SMOOTHGRAD)),
    [LAYER] = ~ONLY(GRAD_CAM),
    [NOISE] = ~ONLY(SMOOTHGRAD),
    [SEED] = ~ONLY(SMOOTHGRAD),
};

typedef struct {
    RequestReader base;
    Scope *scope;
    const Path *paths[FIELD_COUNT]; /* of the fields that are given */
    const cJSON *values[FIELD_COUNT];
    Scanner baseline; /* at one that names no input */
} Reader;

static void read_instances(Reader *r, Scanner *s)
{
    Invocation call = invocation_create(r->scope, r->base.model);
    tf_read_rows(&call, s, r->paths[INSTANCES]);
    const Request *request = invocation_request(&call);
    for (int i = 0; i < request->input_count; i++)
        PUSH(r->scope, r->base.inputs, request->inputs[i]);
}

static bool read_field(RequestReader *base, Scanner *s, const char *name)
{
    Reader *r = (Reader *)base;
    const Path *path = r->scope->at = path_key(r->scope, NULL, name);
    Field field = name_index(r->scope, name, FIELDS, FIELD_COUNT, "an explanation", "field");
    if (scan_word(s, "null"))
        return true;
    require(r, !r->paths[field], ERR_DUPLICATE, "the field \"%s\" is given twice", name);
    r->paths[field] = path;
    if (field == BASELINE && scan_peek(s) != '{') {
        r->baseline = *s;
        payload_find(s, path);
    } else if (field == BASELINE) {
        request_read_tensors(base, s, INPUT_BASELINE);
    } else if (field == INSTANCES) {
        read_instances(r, s);
    } else if (field < INPUTS) {
        r->values[field] = members_tree(s);
    }
    return field < INPUTS;
}

static TensorName read_name(const Reader *r, const cJSON *value, const Path *path)
{
    return (TensorName){value ? json_string(r->scope, value, path, "a tensor's name") : NULL, path};
}

/* A list stands for its items, and any other value for itself. */
static const cJSON *first_item(const cJSON *value)
{
    return cJSON_IsArray(value) ? value->child : value;
}

static const Path *item_path(const Reader *r, Field field, int index)
{
    return cJSON_IsArray(r->values[field]) ? path_index(r->scope, r->paths[field], index)
                                           : r->paths[field];
}

static TensorNames read_wrt(const Reader *r)
{
    TensorNames names = {0};
    for (const cJSON *item = first_item(r->values[WRT]); item; item = item->next)
        PUSH(r->scope, names, read_name(r, item, item_path(r, WRT, names.count)));
    r->scope->at = r->paths[WRT];
    require(r, names.count || !r->paths[WRT], ERR_INVALID_REQUEST, "wrt must name a tensor");
    return names;
}

/* NaN if it is absent. */
static double read_number(const Reader *r, Field field, double least, const char *kind)
{
    double number = cJSON_GetNumberValue(r->values[field]);
    r->scope->at = r->paths[field];
    require(r, !r->values[field] || (isfinite(number) && number >= least), ERR_INVALID_REQUEST,
            "%s must be %s", FIELDS[field], kind);
    return number;
}

static void read_steps(const Reader *r, Explanation *explanation)
{
    double steps = read_number(r, STEPS, 1, "a whole number of at least 1");
    require(r, !(steps > floor(steps)), ERR_INVALID_REQUEST, "steps must be a whole number");
    require(r, !(steps > MOST_STEPS), ERR_LIMIT_EXCEEDED, "%.0f steps pass the limit of %d", steps,
            MOST_STEPS);
    if (!isnan(steps)) {
        explanation->steps = (int)steps;
    } else if (explanation->method == METHOD_SMOOTHGRAD) {
        explanation->steps = DEFAULT_SAMPLES;
    } else if (explanation->method == METHOD_INTEGRATED_GRADIENTS) {
        explanation->steps = FIRST_STEPS;
        explanation->most_steps = MOST_CHOSEN_STEPS;
    }
}

/* Whether it is one of the synonyms in a label such as "tabby, tabby cat", in any letter case. */
static bool is_synonym(const char *label, const char *name)
{
    size_t length = strlen(name);
    for (const char *at = label; at; at = strchr(at, ',')) {
        at += strspn(at, ", ");
        if (!strncasecmp(at, name, length) && (!at[length] || at[length] == ','))
            return true;
    }
    return false;
}

static int find_label(const Reader *r, const char *name)
{
    const ModelInfo *info = model_info(r->base.model);
    require(r, info->labels.count, ERR_UNKNOWN_NAME,
            "the model has no labels, so a target must be an index");
    Suggestion suggestion = {.typed = name};
    for (int exactly = 1; exactly >= 0; exactly--) {
        int found = -1;
        for (int i = 0; i < info->labels.count; i++) {
            if (exactly ? strcmp(info->labels.at[i], name) != 0
                        : !is_synonym(info->labels.at[i], name))
                continue;
            require(r, found < 0, ERR_INVALID_REQUEST,
                    "\"%.80s\" is the label of both %d and %d, so give the index", name, found, i);
            found = i;
        }
        if (found >= 0)
            return found;
    }
    for (int i = 0; i < info->labels.count; i++)
        suggestion_offer(&suggestion, info->labels.at[i]);
    fail(r, ERR_UNKNOWN_NAME, "the model has no label \"%.80s\"%s", name,
         suggestion_text(r->scope, &suggestion));
}

/* Targets are a tensor, so that one plan serves them all. */
static void add_targets(Reader *r, Explanation *explanation)
{
    const cJSON *value = r->values[TARGET];
    Tensor targets = tensor_reserve(
        r->scope, DT_INT32, cJSON_IsArray(value) ? SHAPE(cJSON_GetArraySize(value)) : SCALAR);
    int count = 0;
    for (const cJSON *item = first_item(value); item; item = item->next, count++) {
        const char *label = cJSON_GetStringValue(item);
        double index = cJSON_GetNumberValue(item);
        scope_check_deadline(r->scope);
        r->scope->at = item_path(r, TARGET, count);
        require(r, label || (index >= 0 && index == floor(index)), ERR_INVALID_REQUEST,
                "a target must be a label, or an index from 0");
        targets.data[count].i = label ? find_label(r, label) : (int)MIN(index, INT32_MAX);
        explanation->targets_labels |= label != NULL;
    }
    PUSH(r->scope, r->base.inputs, (Input){targets, .name = "target", .use = INPUT_TARGET});
}

/* A baseline needs no name if there is only one tensor that it can be for. */
static void add_lone_baseline(Reader *r, const Explanation *explanation)
{
    const ModelInfo *info = model_info(r->base.model);
    r->scope->at = r->paths[BASELINE];
    require(r, explanation->wrt.count == 1 || (!explanation->wrt.count && info->inputs.count == 1),
            ERR_INVALID_REQUEST,
            "baseline must be an object that names its inputs, unless wrt names only one");
    const char *name = explanation->wrt.count ? explanation->wrt.at->name : info->inputs.at->name;
    Input input =
        tensor_read(&r->baseline, r->paths[BASELINE], (Expected){request_expects(&r->base, name)});
    input.name = name;
    input.use = INPUT_BASELINE;
    PUSH(r->scope, r->base.inputs, input);
}

static void check_fields(const Reader *r, ExplainMethod method)
{
    for (Field field = 0; field < FIELD_COUNT; field++) {
        r->scope->at = r->paths[field];
        require(r, !r->paths[field] || !(UNUSED_BY[field] & (1U << method)), ERR_INVALID_REQUEST,
                "%s takes no \"%s\"", METHOD_NAMES[method], FIELDS[field]);
    }
    r->scope->at = r->paths[INSTANCES];
    require(r, !r->paths[INSTANCES] || !r->base.has_inputs, ERR_INVALID_REQUEST,
            "the request must have instances or inputs, not both");
    require(
        r, !r->paths[INSTANCES] || !(r->paths[OUTPUTS] || r->paths[ENCODING] || r->paths[PROFILE]),
        ERR_INVALID_REQUEST, "outputs, encoding and profile go with inputs, not with instances");
    r->scope->at = r->paths[HEATMAP];
    require(r, !r->values[HEATMAP] || cJSON_IsBool(r->values[HEATMAP]), ERR_INVALID_REQUEST,
            "heatmap must be true or false, not %s", json_kind(r->values[HEATMAP]));
}

static Explanation *read_explanation(Reader *r)
{
    Explanation *explanation = NEW(r->scope, Explanation, 1);
    if (r->values[METHOD])
        explanation->method = name_index(
            r->scope, json_string(r->scope, r->values[METHOD], r->paths[METHOD], "method"),
            METHOD_NAMES, METHOD_COUNT, "an explanation", "method");
    check_fields(r, explanation->method);
    explanation->of = read_name(r, r->values[OF], r->paths[OF]);
    explanation->layer = read_name(r, r->values[LAYER], r->paths[LAYER]);
    explanation->wrt = read_wrt(r);
    explanation->noise = read_number(r, NOISE, 0, "a number of at least 0");
    explanation->seed = read_number(r, SEED, -INFINITY, "a number");
    explanation->reports_outputs = r->paths[INSTANCES];
    read_steps(r, explanation);
    if (r->values[TARGET])
        add_targets(r, explanation);
    if (r->baseline.at)
        add_lone_baseline(r, explanation);
    r->scope->at = NULL;
    return explanation;
}

ExplainRequest explain_request_read(const Exchange *exchange)
{
    Reader r = {{exchange->model->model, .read_field = read_field, .role = exchange->role},
                exchange->scope};
    bool is_picture = image_has_signature((const uint8_t *)exchange->body, exchange->body_length);
    Scanner arguments = arguments_as_json(exchange, is_picture);
    request_read_object(&r.base, &arguments);
    if (!is_picture) {
        Scanner body = scanner_create(r.scope, exchange->body, exchange->body_length);
        if (scan_peek(&body) != '{')
            scan_expected(&body, "an object, a PNG or a JPEG");
        request_read_object(&r.base, &body);
    }
    const Explanation *explanation = read_explanation(&r);
    Request *request = request_finish(&r.base);
    request->explanation = explanation;
    return (ExplainRequest){request, r.paths[INSTANCES], cJSON_IsTrue(r.values[HEATMAP])};
}

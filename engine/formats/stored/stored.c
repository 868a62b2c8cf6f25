/* The file of a model stored by PUT. It stands alone, so its base may change or go.
 *
 *     gradserve model 1\n     the format's version
 *     {...}\n                 one line of JSON
 *     ...                     the weights in order, as little-endian words
 *     ...                     "onnxBytes" bytes: the ONNX file at the root of its bases, if any,
 *                             without its initialisers
 *
 * The JSON holds "source" (the TensorFlow.js model.json at the root of its bases, or null),
 * "inputs" and "weights" (lists of name, dtype and shape), "nodes" (an array for each PUT),
 * "doubles" (for each PUT, whether its default float is float64; false where it is left out),
 * "outputs", "labels" and "preprocessor". A weight that was written without a dtype has "bare":
 * true.
 *
 * A node that replaces an input, a weight or a stored node leaves that out of the file. The source
 * is kept whole, so the names of its nodes that are replaced are listed under "replaced". Only then
 * is the format 2, which a reader of format 1 refuses where it would have run the wrong node.
 *
 * A formula with several names is kept whole too, and a name in a later PUT hides an earlier one.
 *
 * An uploaded ONNX file is kept as it came, after the line STORED_ONNX_HEAD. */
#include "engine/formats/stored/stored.h"

#include "engine/formats/json/nodes.h"
#include "engine/formats/json/values.h"
#include "engine/formats/onnx/graph.h"
#include "engine/formats/preprocessor.h"
#include "engine/formats/tfjs.h"

#include <stdlib.h>
#include <string.h>

static const char MAGIC[] = "gradserve model ";
enum { FIRST_FORMAT = 1, FORMAT_WITH_REPLACED = 2 };

typedef struct {
    Scope *scope;
    Text inputs, weights; /* the insides of the two lists */
    LIST(Tensor) data;
    Table given, new_nodes; /* by name */
    DType default_float;
} Contents;

static void list_spec(Text *list, const char *name, DType dtype, Shape shape, bool bare)
{
    text_add(list, list->length ? ",{\"name\":" : "{\"name\":");
    text_quote(list, name);
    text_add(list, ",");
    spec_write(list, &(TensorSpec){.dtype = dtype, .shape = shape});
    text_add(list, bare ? ",\"bare\":true}" : "}");
}

static void add_weight(Contents *c, const char *name, Tensor tensor, bool bare)
{
    list_spec(&c->weights, name, tensor.dtype, tensor.shape, bare);
    PUSH(c->scope, c->data, tensor);
}

/* Values that replace some of the base's take that dtype if they can, as they do in a run. */
static Tensor as_declared(Contents *c, const Input *given, const TensorSpec *old)
{
    DType has = given->tensor.dtype;
    DType dtype = old && old->dtype != DT_COMPLEX64 ? old->dtype
                  : given->reread                   ? c->default_float
                                                    : has;
    if (dtype == has || (!given->reread && DTYPES[dtype].kind < DTYPES[has].kind))
        return given->tensor;
    return (Tensor){dtype, given->tensor.shape, (Word *)input_data(c->scope, given, dtype)};
}

static void add_given(Contents *c, const Request *request)
{
    for (int i = 0; i < request->input_count; i++) {
        const Input *given = &request->inputs[i];
        const char *name = model_real_name(request->model, given->name);
        c->scope->at = path_key(c->scope, path_key(c->scope, NULL, "inputs"), given->name);
        require(c, !table_named(&c->given, name), ERR_DUPLICATE, "the name \"%.80s\" is used twice",
                name);
        table_put(&c->given, name, c);
        const TensorSpec *old = request->model ? model_expects(request->model, name) : NULL;
        if (given->tensor.data) {
            Tensor tensor = as_declared(c, given, old);
            add_weight(c, name, tensor, given->reread && dtype_is_float(tensor.dtype));
        } else {
            list_spec(&c->inputs, name, given->reread ? c->default_float : given->tensor.dtype,
                      given->tensor.shape, false);
        }
    }
}

static void note_names(Table *names, const cJSON *json)
{
    if (cJSON_IsString(json))
        table_put(names, json->valuestring, json);
    const cJSON *item;
    cJSON_ArrayForEach (item, json)
        note_names(names, item);
}

static void note_inputs(Table *names, const NodeSpec *node);

static void note_input(Table *names, const NodeInput *input)
{
    if (input->name)
        table_put(names, input->name, input);
    if (input->shared && !table_get(names, &input->shared, sizeof(NodeSpec *))) {
        table_entry(names, &input->shared, sizeof(NodeSpec *))->value = names;
        note_inputs(names, input->shared);
    }
}

static void note_inputs(Table *names, const NodeSpec *node)
{
    const LoopSpec *loop = node->loop ? node->loop : &(LoopSpec){0};
    for (int i = 0; i < node->inputs.count; i++)
        note_input(names, &node->inputs.at[i]);
    for (int i = 0; i < loop->body.count; i++)
        note_inputs(names, &loop->body.at[i]);
    for (int i = 0; i < loop->scans.count; i++)
        note_input(names, &loop->scans.at[i].start);
    for (int i = 0; i < loop->carries.count; i++) {
        note_input(names, &loop->carries.at[i].start);
        note_input(names, &loop->carries.at[i].next);
    }
}

/* A misspelt name would otherwise store the base with its old weight, and the new one unused. */
static void refuse_strays(Scope *scope, const Request *request, NodeSpecs nodes,
                          const cJSON *outputs)
{
    const Model *base = request->model;
    Table used = {.scope = scope};
    note_names(&used, outputs);
    for (int i = 0; i < nodes.count; i++)
        note_inputs(&used, &nodes.at[i]);
    for (int k = 0; k < request->input_count; k++) {
        const char *name = request->inputs[k].name;
        if (table_named(&base->names, model_real_name(base, name)) || table_named(&used, name) ||
            table_named(&used, scope_printf(scope, "%s:0", name)))
            continue;
        Suggestion suggestion = {.typed = name};
        for (int i = 0; i < base->weights.count; i++)
            suggestion_offer(&suggestion, base->weights.at[i]->spec.name);
        scope->at = path_key(scope, path_key(scope, NULL, "inputs"), name);
        scope_fail(scope, ERR_UNKNOWN_NAME,
                   "\"%.80s\" replaces nothing in the base, and no node reads it%s", name,
                   suggestion_text(scope, &suggestion));
    }
}

static bool is_replaced(const Contents *c, const char *name)
{
    return table_named(&c->given, name) || table_named(&c->new_nodes, name);
}

static void add_base(Contents *c, const Model *base)
{
    for (int i = 0; i < base->info.inputs.count; i++) {
        const TensorSpec *spec = &base->info.inputs.at[i];
        if (!is_replaced(c, spec->name))
            list_spec(&c->inputs, spec->name, spec->dtype, spec->shape, false);
    }
    for (int i = 0; i < base->weights.count; i++)
        if (!is_replaced(c, base->weights.at[i]->spec.name))
            add_weight(c, base->weights.at[i]->spec.name, base->weights.at[i]->tensor,
                       base->weights.at[i]->bare);
}

static void list_name(Text *list, const char *name)
{
    text_add(list, list->length ? "," : "");
    text_quote(list, name);
}

/* The inside of the list "replaced". A source may hold weights as well as nodes. */
static const char *replaced_in_source(const Contents *c, const Model *base)
{
    Text list = {c->scope};
    const cJSON *name;
    cJSON_ArrayForEach (name, base->replaced)
        if (cJSON_IsString(name))
            list_name(&list, name->valuestring);
    for (int i = 0; i < base->nodes.count; i++)
        if (table_named(&c->new_nodes, base->nodes.at[i]->name))
            list_name(&list, base->nodes.at[i]->name);
    for (int i = 0; base->onnx_source.length && i < base->weights.count; i++)
        if (table_named(&c->new_nodes, base->weights.at[i]->spec.name))
            list_name(&list, base->weights.at[i]->spec.name);
    return text_string(&list);
}

/* A formula with several names stays until all of them are replaced. */
static void write_base_nodes(Text *file, const Contents *c, const Model *base)
{
    Table kept = {c->scope};
    for (int i = 0; i < base->own_nodes.count; i++)
        if (!table_named(&c->new_nodes, base->own_nodes.at[i].spec.name))
            table_entry(&kept, &base->own_nodes.at[i].json, sizeof(cJSON *))->value = file;
    const cJSON *list, *node;
    cJSON_ArrayForEach (list, base->node_lists) {
        int written = 0;
        text_add(file, "[");
        cJSON_ArrayForEach (node, list) {
            if (!table_get(&kept, &node, sizeof(cJSON *)))
                continue;
            text_add(file, written++ ? "," : "");
            json_print(file, node);
        }
        text_add(file, "],");
    }
}

/* By default the last node, or the base's outputs if there is none or it replaces a tensor. */
static void write_outputs(Text *file, const cJSON *outputs, NodeSpecs nodes, const Model *base)
{
    const char *last = nodes.count ? nodes.at[nodes.count - 1].name : NULL;
    if (base && last && table_named(&base->names, last))
        last = NULL;
    text_add(file, cJSON_IsArray(outputs) ? "" : "[");
    if (outputs)
        json_print(file, outputs);
    else if (last)
        text_quote(file, last);
    for (int i = 0; !outputs && !last && base && i < base->info.outputs.count; i++) {
        text_add(file, i ? "," : "");
        text_quote(file, base->info.outputs.at[i].name);
    }
    text_add(file, cJSON_IsArray(outputs) ? "" : "]");
}

static bool has_doubles(const Model *model, int put)
{
    return cJSON_IsTrue(cJSON_GetArrayItem(model->doubles, put));
}

/* The whole is as large as its weights, so it lies where they do and not in the scope's blocks. */
static FileContents assemble(const Contents *c, const Text *head, Text onnx)
{
    size_t length = head->length + onnx.length;
    for (int i = 0; i < c->data.count; i++)
        length += tensor_words(&c->data.at[i]) * sizeof(Word);
    WeightMemory *memory = scope_copy(c->scope, &(WeightMemory){c->scope}, sizeof *memory);
    FileContents file = {NULL, weight_memory_begin(memory, length), length};
    weight_memory_append(memory, head->bytes, head->length);
    Scope *scratch = scope_child(c->scope);
    for (int i = 0; i < c->data.count; i++) {
        size_t size = tensor_words(&c->data.at[i]) * sizeof(Word);
        source_append_to(source_of_bytes(scratch, c->data.at[i].data, size), 0, size, memory);
        scope_free(scratch);
    }
    weight_memory_append(memory, onnx.bytes, onnx.length);
    weight_memory_finish(memory);
    return file;
}

FileContents stored_model_write(Scope *scope, const Request *request)
{
    enum { INPUTS, NODES, OUTPUTS, BASE, LABELS, DEFAULT_FLOAT };
    static const char *const names[] = {"inputs", "nodes",  "outputs",
                                        "base",   "labels", "defaultFloat"};
    Text *file = &(Text){scope};
    const Model *base = request->model;
    const cJSON *fields[COUNT_OF(names)];
    json_members(scope, json_parse(scope, request->text ? request->text : "{}"), NULL, names,
                 COUNT_OF(names), "a model", "field", fields);
    NodeSpecs nodes = nodes_from_json(scope, fields[NODES], path_key(scope, NULL, "nodes"), false);
    scope->at = path_key(scope, NULL, "labels");
    require(file, !fields[LABELS] || cJSON_IsArray(fields[LABELS]), ERR_INVALID_REQUEST,
            "labels must be an array, not %s", json_kind(fields[LABELS]));
    bool doubles = doubles_from_json(scope, fields[DEFAULT_FLOAT]);
    Contents c = {scope, {scope}, {scope}, {0}, {scope}, {scope}, default_float(doubles)};
    for (int i = 0; i < nodes.count; i++)
        table_put(&c.new_nodes, nodes.at[i].name, &nodes.at[i]);
    add_given(&c, request);
    if (base) {
        refuse_strays(scope, request, nodes, fields[OUTPUTS]);
        add_base(&c, base);
    }

    const char *replaced = base ? replaced_in_source(&c, base) : "";
    text_printf(file, "%s%d\n{\"source\":", MAGIC, *replaced ? FORMAT_WITH_REPLACED : FIRST_FORMAT);
    json_print(file, base ? base->source : NULL);
    if (*replaced)
        text_printf(file, ",\"replaced\":[%s]", replaced);
    if (base && base->onnx_source.length) {
        text_printf(file, ",\"onnxBytes\":%zu,\"preprocessor\":", base->onnx_source.length);
        json_print(file, base->preprocessor);
    }
    text_printf(file, ",\"inputs\":[%s],\"weights\":[%s],\"nodes\":[", text_string(&c.inputs),
                text_string(&c.weights));
    if (base)
        write_base_nodes(file, &c, base);
    json_print(file, fields[NODES] ? fields[NODES] : &(cJSON){.type = cJSON_Array});
    text_add(file, "],\"doubles\":[");
    for (int i = 0; base && i < cJSON_GetArraySize(base->node_lists); i++)
        text_add(file, has_doubles(base, i) ? "true," : "false,");
    text_printf(file, "%s],\"outputs\":", doubles ? "true" : "false");
    write_outputs(file, fields[OUTPUTS], nodes, base);
    text_add(file, ",\"labels\":");
    if (fields[LABELS])
        json_print(file, fields[LABELS]);
    for (int i = 0; !fields[LABELS] && i < (base ? base->info.labels.count : 0); i++) {
        text_add(file, i ? "," : "[");
        text_quote(file, base->info.labels.at[i]);
    }
    text_add(file, fields[LABELS] ? "}\n" : base && base->info.labels.count ? "]}\n" : "[]}\n");
    return assemble(&c, file, base ? base->onnx_source : (Text){0});
}

static TensorSpec read_spec(Scope *scope, const cJSON *entry, bool open)
{
    const cJSON *shape = json_get(entry, "shape");
    return (TensorSpec){json_text(entry, "name", ""), NULL,
                        dtype_named(scope, json_text(entry, "dtype", "")),
                        shape || !open ? shape_from_json(scope, shape, open) : (Shape){.rank = -1}};
}

typedef struct {
    Scope *scope;
    const cJSON *json;
    const Path *path;
    NodeSpecs nodes;
} EntryReading;

static void read_entry(void *argument)
{
    EntryReading *r = argument;
    entry_from_json(r->scope, r->json, r->path, &r->nodes);
}

/* A node that cannot be read fails only the requests that need it, so the rest still serves. */
static void add_own_entry(Model *model, const cJSON *json, const Path *path, bool doubles)
{
    Scope *scope = model->scope;
    EntryReading r = {scope, json, path};
    const Error *fault =
        scope_try(scope, read_entry, &r) ? NULL : scope_copy(scope, &scope->error, sizeof(Error));
    if (fault && (error_is_passing(fault->code) || cJSON_IsString(json)))
        scope_fail_with(scope, fault);
    if (fault)
        PUSH(scope, r.nodes, (NodeSpec){json_text(json, "name", ""), .path = path});
    for (int i = 0; i < r.nodes.count; i++) {
        r.nodes.at[i].doubles = doubles;
        PUSH(scope, model->own_nodes, (OwnNode){r.nodes.at[i], json, fault});
    }
}

static void read_own_nodes(Model *model, const cJSON *lists)
{
    Scope *scope = model->scope;
    const Path *root = path_key(scope, NULL, "(model)");
    const cJSON *list, *json;
    model->node_lists = lists;
    Table latest = {scope};         /* by name, the last PUT that has it */
    LIST(const cJSON *) puts = {0}; /* of each node */
    int put = 0, entries = 0, kept = 0;
    cJSON_ArrayForEach (list, lists) {
        bool doubles = has_doubles(model, put++);
        cJSON_ArrayForEach (json, list)
            add_own_entry(model, json, path_index(scope, root, entries++), doubles);
        while (puts.count < model->own_nodes.count) {
            table_put(&latest, model->own_nodes.at[puts.count].spec.name, list);
            PUSH(scope, puts, list);
        }
    }
    for (int i = 0; i < puts.count; i++)
        if (table_named(&latest, model->own_nodes.at[i].spec.name) == puts.at[i])
            model->own_nodes.at[kept++] = model->own_nodes.at[i];
    model->own_nodes.count = kept;
}

NodeSpecs stored_model_added_nodes(Scope *scope, const Model *model)
{
    int latest = cJSON_GetArraySize(model->node_lists) - 1;
    return nodes_from_json(scope, cJSON_GetArrayItem(model->node_lists, latest),
                           path_key(scope, NULL, "nodes"), has_doubles(model, latest));
}

/* The stored lists replace the source's own, but keep its aliases. */
static void read_lists(Model *model, const cJSON *root)
{
    Scope *scope = model->scope;
    const cJSON *item;
    Table aliases = {.scope = scope};
    for (int i = model->aliases.count - 1; i >= 0; i--)
        table_put(&aliases, model->aliases.at[i].name, model->aliases.at[i].alias);
    model->info.inputs.count = model->info.outputs.count = 0;
    model->input_places = (Table){0};
    cJSON_ArrayForEach (item, json_get(root, "inputs")) {
        TensorSpec spec = read_spec(scope, item, true);
        spec.alias = table_named(&aliases, spec.name);
        model_add_input(model, spec);
    }
    model->doubles = json_get(root, "doubles");
    read_own_nodes(model, json_get(root, "nodes"));
    Table listed = {.scope = scope};
    cJSON_ArrayForEach (item, json_get(root, "outputs")) {
        const char *name = json_string(
            scope, item,
            path_index(scope, path_key(scope, NULL, "outputs"), model->info.outputs.count),
            "the name of an output");
        require(model, !table_named(&listed, name), ERR_DUPLICATE, "\"%.80s\" is an output twice",
                name);
        table_put(&listed, name, name);
        model_add_output(model, name, table_named(&aliases, name));
    }
    scope->at = NULL;
    require(model, model->info.outputs.count && cJSON_GetArraySize(model->node_lists),
            ERR_INVALID_REQUEST, "a model needs nodes or outputs");
    cJSON_ArrayForEach (item, json_get(root, "labels"))
        PUSH(scope, model->info.labels,
             json_string(scope, item, path_key(scope, NULL, "labels"), "a label"));
    scope->at = NULL;
}

static void read_onnx_source(Model *model, const cJSON *stated, Source *rest)
{
    size_t length = source_length(rest);
    require(model, length && cJSON_GetNumberValue(stated) == (double)length, ERR_INVALID_MODEL,
            "%s ends before its ONNX graph does", STORED_MODEL_FILE);
    model->onnx_source = (Text){model->scope, scope_reserve(model->scope, length), length};
    source_read(rest, 0, length, model->onnx_source.bytes);
    onnx_model_read(model, &(OnnxFile){rest});
}

/* Of the weights, only those that the source added after the file's own. */
static void drop_replaced(Model *model, int own_weights)
{
    Table replaced = {model->scope};
    const cJSON *name;
    cJSON_ArrayForEach (name, model->replaced)
        if (cJSON_IsString(name))
            table_put(&replaced, name->valuestring, name);
    int nodes = 0, weights = own_weights;
    for (int i = 0; i < model->nodes.count; i++)
        if (!table_named(&replaced, model->nodes.at[i]->name))
            model->nodes.at[nodes++] = model->nodes.at[i];
    for (int i = own_weights; i < model->weights.count; i++)
        if (!table_named(&replaced, model->weights.at[i]->spec.name))
            model->weights.at[weights++] = model->weights.at[i];
    model->nodes.count = nodes;
    model->weights.count = weights;
}

/* Takes a line off the front of the file. */
static const char *take_line(Scope *scope, Source *file)
{
    enum { PIECE = 4096 };
    Text line = {scope};
    for (const char *end = NULL; !end;) {
        size_t size = MIN(source_length(file), PIECE);
        require_in(scope, size, ERR_INVALID_MODEL, "%s is not a stored model", STORED_MODEL_FILE);
        char *piece = text_room(&line, size);
        source_read(file, 0, size, piece);
        end = memchr(piece, '\n', size);
        size = end ? (size_t)(end - piece) + 1 : size;
        line.length += size;
        source_skip(file, size);
    }
    return text_string(&line);
}

static void take_weight(Model *model, const cJSON *entry, Source *file)
{
    TensorSpec spec = read_spec(model->scope, entry, false);
    Tensor tensor = {spec.dtype, spec.shape, NULL};
    size_t size = tensor_words(&tensor) * sizeof(Word);
    require(model, size <= source_length(file), ERR_INVALID_MODEL,
            "%s ends before the weight \"%.120s\" does", STORED_MODEL_FILE, spec.name);
    tensor.data = weight_memory_begin(&model->weight_memory, size);
    source_append_to(file, 0, size, &model->weight_memory);
    source_skip(file, size);
    model_add_weight(model, spec.name, tensor);
    ((Weight *)model_weight(model, spec.name))->bare =
        dtype_is_float(spec.dtype) && cJSON_IsTrue(json_get(entry, "bare"));
}

void stored_model_read(Model *model, Source *file)
{
    if (source_starts_with(file, STORED_ONNX_HEAD)) {
        source_skip(file, strlen(STORED_ONNX_HEAD));
        onnx_model_read(model, &(OnnxFile){file});
        return;
    }
    require(model, source_starts_with(file, MAGIC), ERR_INVALID_MODEL, "%s is not a stored model",
            STORED_MODEL_FILE);
    Scope *scratch = scope_child(model->scope);
    const char *first = take_line(scratch, file), *second = take_line(scratch, file);
    long version = strtol(first + strlen(MAGIC), NULL, 10);
    require(model, version == FIRST_FORMAT || version == FORMAT_WITH_REPLACED, ERR_INVALID_MODEL,
            "%s has format %ld, and this server reads formats %d and %d", STORED_MODEL_FILE,
            version, FIRST_FORMAT, FORMAT_WITH_REPLACED);
    const cJSON *root = json_parse(model->scope, second), *item;
    scope_free(scratch);

    model->weight_memory.scope = model->scope;
    cJSON_ArrayForEach (item, json_get(root, "weights"))
        take_weight(model, item, file);
    int own_weights = model->weights.count;
    model->source = json_get(root, "source");
    model->stored = true;
    if (model->source)
        tfjs_model_read(model);
    if (json_get(root, "onnxBytes"))
        read_onnx_source(model, json_get(root, "onnxBytes"), file);
    model->replaced = json_get(root, "replaced");
    drop_replaced(model, own_weights);
    read_lists(model, root);
    model->preprocessor = json_get(root, "preprocessor");
    preprocessor_apply(model);
    model->info.format = "gradserve";
}

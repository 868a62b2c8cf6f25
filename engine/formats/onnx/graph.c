/* Each value of an ONNX graph becomes a node with its name. Functions are written out at each call.
 * Both branches of an If are too, and each of their nodes also reads a guard, which has no value if
 * the branch is not taken. For y = If(c) with a branch that computes t:
 *
 *     y/taken = guard(c)           its outputs are 0 for "then" and 1 for "else"
 *     t       = Relu(x, y/taken:0)
 *     y       = choose(y/taken:0, t, y/taken:1, e)
 *
 * The nodes of a loop's body go to a Subgraph instead. */
#include "engine/formats/onnx/graph.h"

#include "engine/formats/json/values.h"
#include "engine/formats/onnx/rewire.h"
#include "engine/formats/onnx/table.h"
#include "engine/model/problems.h"
#include "engine/model/subgraph.h"

#include <string.h>

enum {
    OLDEST_OPSET = 6,
    NEWEST_OPSET = 26,
    DEEPEST = 32,
    MOST_NODES = 200000,
    MOST_EDGES = 2000000,
    LONGEST_NAME = 4096,
    LARGEST_LITERAL = 1024, /* elements of a Constant; a larger one is a weight */
};

typedef struct {
    Scope *scope;
    Model *model;
    WireFiles files;
    Table functions, taken; /* the names of all values so far */
    Table nibbles;          /* the names of the weights of 4 bits */
    int64_t nodes, edges;
} Reader;

/* A graph, or one call of a function. */
typedef struct Body {
    Reader *r;
    const struct Body *outer; /* whose values a branch may read */
    Table names;              /* of the model's nodes, by those in the file */
    const char *prefix;       /* for names that are taken, and in a function for all */
    bool always_prefixed;
    const char *guard;
    Subgraph *subgraph; /* if set, it gets the nodes and the model does not */
    const OnnxNode *caller;
    const Wire__Function *function;
    int opset, depth;
} Body;

static const char *name_of(const Body *b, const char *name)
{
    for (; *name && b; b = b->outer) {
        const char *found = table_named(&b->names, name);
        if (found)
            return *found ? found : NULL;
    }
    return *name ? name : NULL;
}

static const char *fresh_name(Reader *r, const char *wish)
{
    require(r, strlen(wish) <= LONGEST_NAME, ERR_LIMIT_EXCEEDED,
            "a name passes the limit of %d bytes", LONGEST_NAME);
    const char *name = wish;
    if (table_named(&r->taken, name))
        name = scope_printf(r->scope, "%s@%zu", wish, r->taken.count);
    require(r, !table_named(&r->taken, name), ERR_INVALID_MODEL,
            "the name \"%.120s\" is used twice", name);
    table_put(&r->taken, name, r);
    return name;
}

/* The main graph's names are all reserved beforehand. */
static const char *define(Body *b, const char *name)
{
    Reader *r = b->r;
    require(r, !table_named(&b->names, name), ERR_INVALID_MODEL,
            "the value \"%.120s\" is defined twice", name);
    bool prefixed = b->always_prefixed || table_named(&r->taken, name);
    const char *global =
        b->depth == 0
            ? name
            : fresh_name(r, prefixed ? scope_printf(r->scope, "%s/%s", b->prefix, name) : name);
    table_put(&b->names, name, global);
    return global;
}

static void add_node(Body *b, ForeignNode node)
{
    Reader *r = b->r;
    Names inputs = {0};
    for (int i = 0; i < node.input_count; i++)
        PUSH(r->scope, inputs, node.inputs[i]);
    if (b->guard && !node.joins)
        PUSH(r->scope, inputs, b->guard);
    node.inputs = inputs.at;
    node.input_count = inputs.count;
    if (b->subgraph && !strcmp(node.kind, "Identity") && node.input_count == 1)
        subgraph_note_copy(r->scope, b->subgraph, node.name, node.inputs[0]);
    if (b->subgraph)
        subgraph_add_node(r->scope, b->subgraph, node);
    else
        model_add_node(r->model, node);
}

/* For an inspection. A loop whose body has such a node cannot be lowered either. */
static void pass_over(Body *b, ForeignNode node)
{
    if (b->subgraph)
        b->subgraph->unread = true;
    add_node(b, inspection_stand_in(b->r->model, node));
}

static Node *pass_on(Graph *g, Lowering *l)
{
    (void)g;
    lowering_input(l, 0);
    PUSH(l->scope, l->outputs, l->in[0]);
    return NULL;
}

static void add_copy(Body *b, const char *name, const char *kind, const char *source)
{
    add_node(b, (ForeignNode){name, kind, &source, 1, pass_on});
}

static Node *literal(Graph *g, Lowering *l)
{
    return constant(g, l->node->data);
}

static void add_weight(Body *b, const char *name, const Wire__Tensor *tensor)
{
    Reader *r = b->r;
    if (wire_has_nibbles(tensor))
        table_put(&r->nibbles, name, tensor);
    if (!model_weight(r->model, name))
        model_add_weight(r->model, name, wire_tensor(r->scope, tensor, &r->files));
}

static void add_constant(Body *b, const OnnxNode *node, const char *name)
{
    Reader *r = b->r;
    require(r, node->attributes.count == 1, ERR_INVALID_MODEL, "it must have one attribute");
    const Wire__Attribute *a = node->attributes.at[0];
    enum { FLOAT32 = 1, INT64 = 7 };
    bool floats = !strncmp(a->name, "value_float", strlen("value_float")),
         listed = a->name[strlen(a->name) - !!*a->name] == 's';
    int64_t count = (int64_t)(floats ? a->n_floats : a->n_ints);
    Wire__Tensor made = {.n_dims = listed,
                         .dims = &count,
                         .data_type = floats ? FLOAT32 : INT64,
                         .name = (char *)name,
                         .n_float_data = floats ? (listed ? a->n_floats : 1) : 0,
                         .float_data = listed ? a->floats : (float *)&a->f,
                         .n_int64_data = floats ? 0 : (listed ? a->n_ints : 1),
                         .int64_data = listed ? a->ints : (int64_t *)&a->i};
    require(r, a->t || floats || !strncmp(a->name, "value_int", strlen("value_int")),
            ERR_UNSUPPORTED_MODEL, "%.40s is not supported", a->name);
    const Wire__Tensor *tensor = a->t ? a->t : &made;
    Tensor value = wire_location(tensor) ? (Tensor){0} : wire_tensor(r->scope, tensor, NULL);
    if (!value.data || wire_has_nibbles(tensor) || shape_size(&value.shape) > LARGEST_LITERAL)
        add_weight(b, name, tensor);
    else
        add_node(b, (ForeignNode){name, "Constant", .lower = literal,
                                  .data = scope_copy(r->scope, &value, sizeof value)});
}

static void read_nodes(Body *b, Wire__Node *const *nodes, size_t count);

static Body inner_body(const Body *b, const char *prefix)
{
    require(b->r, b->depth < DEEPEST, ERR_LIMIT_EXCEEDED,
            "branches, loops and functions nest past the limit of %d", DEEPEST);
    Body inner = *b;
    inner.outer = b;
    inner.names = (Table){b->r->scope};
    inner.prefix = prefix;
    inner.depth++;
    return inner;
}

static void read_graph(Body *b, const Wire__Graph *graph)
{
    require(b->r, !graph->n_sparse_initializer, ERR_UNSUPPORTED_MODEL,
            "sparse initialisers are not supported");
    for (size_t i = 0; i < graph->n_initializer; i++)
        add_weight(b, define(b, graph->initializer[i]->name), graph->initializer[i]);
    read_nodes(b, graph->node, graph->n_node);
}

static Node *guard(Graph *g, Lowering *l)
{
    Node *condition = lowering_input(l, 0);
    require(l, condition->size == 1 && condition->dtype == DT_BOOL, ERR_INVALID_MODEL,
            "the condition must be one bool");
    const Word *holds = known_value(g, l->host, condition);
    for (int branch = 0; holds && branch < 2; branch++)
        lowering_output(l, (holds->i == 0) == branch ? condition : NULL);
    return NULL;
}

static Node *choose(Graph *g, Lowering *l)
{
    (void)g;
    PUSH(l->scope, l->outputs, l->in[0].real ? l->in[1] : l->in[2].real ? l->in[3] : (Value){0});
    return NULL;
}

static void read_if(Body *b, const OnnxNode *node, Names inputs, Names outputs, const char *first)
{
    static const char *const sides[] = {"then", "else"};
    Reader *r = b->r;
    require(r, inputs.count == 1, ERR_INVALID_MODEL, "it must have one input");
    const char *taken = fresh_name(r, scope_printf(r->scope, "%s/taken", first)),
               *(*choices)[4] = scope_alloc(r->scope, (size_t)outputs.count * sizeof *choices);
    add_node(b, (ForeignNode){taken, "If", inputs.at, 1, guard});
    for (int side = 0; side < 2; side++) {
        const Wire__Attribute *branch =
            onnx_attribute(node, scope_printf(r->scope, "%s_branch", sides[side]));
        require(r, branch, ERR_INVALID_MODEL, "its %s_branch is missing", sides[side]);
        Body inner = inner_body(b, scope_printf(r->scope, "%s/%s", first, sides[side]));
        inner.guard = scope_printf(r->scope, "%s:%d", taken, side);
        const Wire__Graph *graph = wire_graph(r->scope, branch->g);
        require(r, graph->n_output == (size_t)outputs.count, ERR_INVALID_MODEL,
                "a branch has %zu outputs, not %d", graph->n_output, outputs.count);
        read_graph(&inner, graph);
        for (int i = 0; i < outputs.count; i++) {
            choices[i][2 * side] = inner.guard;
            choices[i][2 * side + 1] = name_of(&inner, graph->output[i]->name);
        }
    }
    for (int i = 0; i < outputs.count; i++)
        if (outputs.at[i])
            add_node(b, (ForeignNode){outputs.at[i], "If", choices[i], 4, choose, .joins = true});
}

/* Adds the outer values that it reads to the op's inputs. */
static void read_body(Body *b, OnnxNode *node, Names *inputs, const char *first)
{
    Reader *r = b->r;
    const Wire__Attribute *attribute = onnx_attribute(node, "body");
    require(r, attribute, ERR_INVALID_MODEL, "its body is missing");
    Body inner = inner_body(b, scope_printf(r->scope, "%s/body", first));
    Subgraph *body = inner.subgraph = NEW(r->scope, Subgraph, 1);
    inner.guard = NULL;
    const Wire__Graph *wire = node->body_wire = wire_graph(r->scope, attribute->g);
    r->edges += (int64_t)(wire->n_input + wire->n_output);
    for (size_t i = 0; i < wire->n_input; i++)
        PUSH(r->scope, body->inputs, define(&inner, wire->input[i]->name));
    read_graph(&inner, wire);
    for (size_t i = 0; i < wire->n_output; i++) {
        const char *name = name_of(&inner, wire->output[i]->name);
        require(r, name && table_named(&r->taken, name), ERR_INVALID_MODEL,
                "its body lacks output %zu", i);
        PUSH(r->scope, body->outputs, name);
    }
    subgraph_finish(r->scope, body, &r->taken);
    for (int i = 0; i < body->captured.count; i++)
        PUSH(r->scope, *inputs, body->captured.at[i]);
    node->body = body;
}

static bool is_default_domain(const char *domain)
{
    return !*domain || !strcmp(domain, "ai.onnx");
}

static int opset_among(Reader *r, Wire__OperatorSet *const *sets, size_t count, int fallback)
{
    for (size_t i = 0; i < count; i++) {
        if (!is_default_domain(sets[i]->domain))
            continue;
        if (sets[i]->version < OLDEST_OPSET || sets[i]->version > NEWEST_OPSET)
            model_refuse(r->model,
                         scope_printf(r->scope, "opset %lld is not supported, only %d to %d",
                                      (long long)sets[i]->version, OLDEST_OPSET, NEWEST_OPSET));
        return (int)MAX(MIN(sets[i]->version, NEWEST_OPSET), OLDEST_OPSET);
    }
    return fallback;
}

static void read_call(Body *b, const OnnxNode *node, const Wire__Function *function, Names inputs,
                      Names outputs, const char *first)
{
    Reader *r = b->r;
    require(
        r, (size_t)inputs.count <= function->n_input && (size_t)outputs.count <= function->n_output,
        ERR_INVALID_MODEL, "the function has fewer inputs or outputs");
    Body inner = inner_body(b, *node->name ? node->name : first);
    inner.outer = NULL;
    inner.always_prefixed = true;
    inner.caller = node;
    inner.function = function;
    inner.opset = opset_among(r, function->opset_import, function->n_opset_import, b->opset);
    r->edges += (int64_t)function->n_input;
    for (size_t i = 0; i < function->n_input; i++)
        table_put(&inner.names, function->input[i],
                  i < (size_t)inputs.count && inputs.at[i] ? inputs.at[i] : "");
    read_nodes(&inner, function->node, function->n_node);
    for (int i = 0; i < outputs.count; i++)
        if (outputs.at[i])
            add_copy(b, outputs.at[i], function->name, name_of(&inner, function->output[i]));
}

/* In a function an attribute may stand for one of the caller's. NULL if that is absent. */
static const Wire__Attribute *resolved(const Body *b, const Wire__Attribute *attribute)
{
    if (!*attribute->ref_attr_name)
        return attribute;
    require(b->r, b->function, ERR_INVALID_MODEL, "%.40s refers to a caller, outside any function",
            attribute->name);
    const Wire__Attribute *found = onnx_attribute(b->caller, attribute->ref_attr_name);
    for (size_t i = 0; !found && i < b->function->n_attribute_default; i++)
        if (!strcmp(b->function->attribute_default[i]->name, attribute->ref_attr_name))
            found = b->function->attribute_default[i];
    b->r->edges += b->caller->attributes.count + (int64_t)b->function->n_attribute_default;
    if (!found)
        return NULL;
    Wire__Attribute *renamed = scope_copy(b->r->scope, found, sizeof *found);
    renamed->name = attribute->name;
    return renamed;
}

static void check_attributes(Reader *r, const OnnxNode *node)
{
    for (int i = 0; i < node->attributes.count; i++) {
        const char *name = node->attributes.at[i]->name;
        require(r, is_one_of(name, node->op->attributes), ERR_UNSUPPORTED_MODEL,
                "the attribute \"%.60s\" is not supported", name);
    }
}

/* With several outputs, each is a node of its own, so that a request may replace any one. */
static void add_op(Body *b, OnnxNode *node, const char *kind, Names inputs, Names outputs,
                   const char *first)
{
    Reader *r = b->r;
    check_attributes(r, node);
    /* Held in 8 bits, they would saturate and wrap at the wrong bounds in any other op. */
    for (int i = 0; i < inputs.count && strcmp(kind, "DequantizeLinear") != 0; i++)
        require(r, !inputs.at[i] || !table_named(&r->nibbles, inputs.at[i]), ERR_UNSUPPORTED_MODEL,
                "integers of 4 bits are supported only in DequantizeLinear");
    if (is_one_of("body", node->op->attributes))
        read_body(b, node, &inputs, first);
    bool alone = outputs.count == 1;
    const char *name = alone ? first : fresh_name(r, scope_printf(r->scope, "%s/all", first));
    ForeignNode op = {name, kind, inputs.at, inputs.count, onnx_lower, node};
    if (node->body && node->body->unread)
        pass_over(b, op);
    else
        add_node(b, op);
    for (int i = 0; !alone && i < outputs.count; i++)
        if (outputs.at[i])
            add_copy(b, outputs.at[i], kind, scope_printf(r->scope, "%s:%d", name, i));
}

static const char *function_key(Scope *scope, const char *domain, const char *name,
                                const char *overload)
{
    return scope_printf(scope, "%s:%s:%s", is_default_domain(domain) ? "" : domain, name, overload);
}

typedef struct {
    Body *body;
    const Wire__Node *wire;
    Names inputs, outputs;
    const char *first; /* of its outputs */
} NodeReading;

static void read_node(void *argument)
{
    const NodeReading *n = argument;
    Body *b = n->body;
    Reader *r = b->r;
    const Wire__Node *wire = n->wire;
    const char *kind = is_default_domain(wire->domain)
                           ? wire->op_type
                           : scope_printf(r->scope, "%s:%s", wire->domain, wire->op_type);
    OnnxNode *node = scope_copy(
        r->scope,
        &(OnnxNode){onnx_op_named(kind), wire->name, b->opset, n->inputs.count, n->outputs.count},
        sizeof *node);
    for (size_t i = 0; i < wire->n_attribute; i++) {
        const Wire__Attribute *attribute = resolved(b, wire->attribute[i]);
        if (attribute)
            PUSH(r->scope, node->attributes, attribute);
    }
    const Wire__Function *function = table_named(
        &r->functions, function_key(r->scope, wire->domain, wire->op_type, wire->overload));
    if (function)
        read_call(b, node, function, n->inputs, n->outputs, n->first);
    else if (!strcmp(kind, "Constant"))
        add_constant(b, node, n->first);
    else if (!strcmp(kind, "If"))
        read_if(b, node, n->inputs, n->outputs, n->first);
    else if (node->op)
        add_op(b, node, kind, n->inputs, n->outputs, n->first);
    else
        fail(r, ERR_UNSUPPORTED_MODEL, "the op %.80s is not supported", kind);
}

static void read_nodes(Body *b, Wire__Node *const *nodes, size_t count)
{
    Reader *r = b->r;
    ModelPlace outside = r->scope->within;
    NodeReading *all = NEW(r->scope, NodeReading, count);
    for (size_t i = 0; i < count; i++) {
        NodeReading *n = &all[i];
        *n = (NodeReading){b, nodes[i]};
        r->edges += (int64_t)(nodes[i]->n_input + nodes[i]->n_output + nodes[i]->n_attribute);
        require(
            r, ++r->nodes <= MOST_NODES && r->edges <= MOST_EDGES, ERR_LIMIT_EXCEEDED,
            "with its functions written out, the model passes the limit of %d nodes or %d edges",
            MOST_NODES, MOST_EDGES);
        for (size_t k = 0; k < nodes[i]->n_output; k++) {
            const char *name = *nodes[i]->output[k] ? define(b, nodes[i]->output[k]) : NULL;
            PUSH(r->scope, n->outputs, name);
            n->first = n->first ? n->first : name;
        }
        while (n->outputs.count && !n->outputs.at[n->outputs.count - 1])
            n->outputs.count--;
    }
    for (NodeReading *n = all; n < all + count; n++) {
        for (size_t k = 0; k < n->wire->n_input; k++)
            PUSH(r->scope, n->inputs, name_of(b, n->wire->input[k]));
        if (!n->first)
            continue;
        r->scope->within = (ModelPlace){
            scope_printf(r->scope, "in the model's %.60s \"%.120s\"", n->wire->op_type, n->first),
            n->first};
        if (model_attempt(r->model, read_node, n))
            continue;
        for (int k = 0; k < n->outputs.count; k++)
            if (n->outputs.at[k])
                pass_over(b, (ForeignNode){n->outputs.at[k], n->wire->op_type, n->inputs.at,
                                           n->inputs.count});
    }
    r->scope->within = outside;
}

/* A size that is named or unknown is free. An output may lack its type. */
static TensorSpec spec_of(Reader *r, const Wire__ValueInfo *info, bool is_input)
{
    const Wire__TensorType *type = info->type ? info->type->tensor_type : NULL;
    TensorSpec spec = {info->name, NULL, DT_FLOAT32, {.rank = -1}};
    r->scope->within = (ModelPlace){scope_printf(r->scope, "in the model's %s \"%.120s\"",
                                                 is_input ? "input" : "output", info->name),
                                    info->name};
    require(r, type || !(is_input || info->type), ERR_UNSUPPORTED_MODEL,
            "only tensors are supported, not sequences, maps or optional values");
    if (type && (is_input || type->elem_type))
        spec.dtype = wire_dtype(r->scope, type->elem_type);
    spec.shape.rank = type && type->shape ? 0 : -1;
    for (size_t axis = 0; spec.shape.rank >= 0 && axis < type->shape->n_dim; axis++) {
        const Wire__Size *size = type->shape->dim[axis];
        shape_push_declared(r->scope, &spec.shape,
                            size->has_dim_value ? (double)MAX(size->dim_value, -1) : -1, true);
    }
    r->scope->within = (ModelPlace){0};
    return spec;
}

static void reserve_names(Reader *r, const Wire__Graph *graph)
{
    for (size_t i = 0; i < graph->n_input; i++)
        table_put(&r->taken, graph->input[i]->name, r);
    for (size_t i = 0; i < graph->n_initializer; i++)
        table_put(&r->taken, graph->initializer[i]->name, r);
    for (size_t i = 0; i < graph->n_node; i++)
        for (size_t k = 0; k < graph->node[i]->n_output; k++)
            table_put(&r->taken, graph->node[i]->output[k], r);
}

/* A stored copy has its own weights, so the source keeps only their names, as inputs of no type. */
static void keep_source(Model *model, const Wire__Model *wire)
{
    Wire__Graph graph = *wire->graph;
    Wire__Model bare = *wire;
    bare.graph = &graph;
    bare.base.n_unknown_fields = graph.base.n_unknown_fields = 0;
    graph.n_input = graph.n_initializer + wire->graph->n_input;
    graph.input = NEW(model->scope, Wire__ValueInfo *, graph.n_input);
    for (size_t i = 0; i < graph.n_input; i++) {
        Wire__ValueInfo named = WIRE__VALUE_INFO__INIT;
        named.name = i < graph.n_initializer ? graph.initializer[i]->name
                                             : wire->graph->input[i - graph.n_initializer]->name;
        graph.input[i] = scope_copy(model->scope, &named, sizeof named);
    }
    graph.n_initializer = 0;
    Text *source = &model->onnx_source;
    *source = (Text){model->scope};
    source->length =
        wire__model__pack(&bare, (uint8_t *)text_room(source, wire__model__get_packed_size(&bare)));
}

void onnx_model_read(Model *model, const OnnxFile *file)
{
    Scope *scope = model->scope;
    Reader r = {scope,   model,   {file->source, file->folder, &model->weight_memory},
                {scope}, {scope}, {scope}};
    const Wire__Model *wire = wire_model(scope, &r.files);
    const Wire__Graph *graph = wire->graph;
    bool is_copy = model->onnx_source.length;
    model->info.format = "onnx";
    model->weight_memory.scope = scope;
    for (size_t i = 0; i < wire->n_functions; i++) {
        const Wire__Function *f = wire->functions[i];
        table_put(&r.functions, function_key(scope, f->domain, f->name, f->overload), f);
    }
    if (file->triton)
        rewire_for_triton(scope, wire->graph, file->triton);
    reserve_names(&r, graph);
    Body body = {&r, .names = {scope}, .prefix = "",
                 .opset = opset_among(&r, wire->opset_import, wire->n_opset_import, 0)};
    require(model, body.opset || wire->n_opset_import, ERR_INVALID_MODEL,
            "the file names no opset, so it may be cut short");
    read_graph(&body, graph);
    wire_close(&r.files);
    if (is_copy)
        return;
    for (size_t i = 0; i < graph->n_input; i++) {
        const char *name = graph->input[i]->name;
        require(model, model_weight(model, name) || !table_named(&body.names, name),
                ERR_INVALID_MODEL, "the value \"%.120s\" is defined twice", name);
        if (!model_weight(model, name))
            model_add_input(model, spec_of(&r, graph->input[i], true));
    }
    Table listed = {scope};
    for (size_t i = 0; i < graph->n_output; i++) {
        if (!table_named(&listed, graph->output[i]->name))
            PUSH(scope, model->info.outputs, spec_of(&r, graph->output[i], false));
        table_put(&listed, graph->output[i]->name, model);
    }
    require(model, model->info.outputs.count, ERR_INVALID_MODEL, "the model has no outputs");
    keep_source(model, wire);
}

NameList onnx_external_files(Scope *scope, const OnnxFile *file)
{
    NameList files = {0};
    const Wire__Graph *graph = wire_model(scope, &(WireFiles){file->source})->graph;
    Table listed = {scope};
    for (size_t i = 0; i < graph->n_initializer; i++) {
        const char *name = wire_location(graph->initializer[i]);
        if (name && !table_named(&listed, name)) {
            table_put(&listed, name, name);
            PUSH(scope, files, name);
        }
    }
    return files;
}

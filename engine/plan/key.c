/* Every list is preceded by its length, so different requests never have equal keys. Paths are left
 * out of a typed query's key: a front end must derive them from what is in it. */
#include "engine/plan/key.h"

#include "engine/model/model.h"

#include <string.h>

#define ADD(key, value) text_append(key, &(value), sizeof(value))

static void add_array(Text *key, const void *items, int count, size_t item_bytes)
{
    ADD(key, count);
    if (count > 0)
        text_append(key, items, (size_t)count * item_bytes);
}

/* A Number has padding, so it goes in as two doubles. */
static void add_number(Text *key, Number number)
{
    double parts[] = {(double)number, (double)(number - (double)number)};
    ADD(key, parts);
}

static void add_string(Text *key, const char *string)
{
    add_array(key, string, string ? (int)strlen(string) : -1, 1);
}

static void add_names(Text *key, const TensorNames *names)
{
    int count = names ? names->count : -1;
    ADD(key, count);
    for (int i = 0; i < count; i++)
        add_string(key, names->at[i].name);
}

static void add_attr(Text *key, const Attr *attr)
{
    const AttrValue *value = &attr->value;
    add_string(key, attr->name);
    ADD(key, value->kind);
    add_number(key, value->number);
    ADD(key, value->count);
    add_string(key, value->string);
    add_array(key, value->numbers, value->numbers ? value->count : 0, sizeof(double));
    for (int i = 0; value->kind == VALUE_STRINGS && i < value->count; i++)
        add_string(key, value->strings[i]);
}

static void add_node_input(Text *key, const NodeInput *input)
{
    const Literal *literal = input->literal;
    ADD(key, input->input);
    add_string(key, input->name);
    add_array(key, literal ? &literal->shape : NULL, literal != NULL, sizeof(Shape));
    if (literal) {
        ADD(key, literal->boolean);
        for (int i = 0; i < literal->values.count; i++)
            add_number(key, literal->values.at[i]);
    }
}

static void add_nodes(Text *key, const NodeSpec *nodes, int count);

static void add_carries(Text *key, const LoopCarry *carries, int count)
{
    ADD(key, count);
    for (int i = 0; i < count; i++) {
        add_string(key, carries[i].name);
        add_node_input(key, &carries[i].start);
        add_node_input(key, &carries[i].next);
    }
}

static void add_loop(Text *key, const LoopSpec *loop)
{
    double steps = !loop ? -2 : loop->has_steps ? loop->steps : -1;
    ADD(key, steps);
    if (!loop)
        return;
    add_nodes(key, loop->body.at, loop->body.count);
    add_carries(key, loop->carries.at, loop->carries.count);
    add_carries(key, loop->scans.at, loop->scans.count);
    add_names(key, &loop->trace);
    add_string(key, loop->until.name);
}

static void add_nodes(Text *key, const NodeSpec *nodes, int count)
{
    ADD(key, count);
    for (int n = 0; n < count; n++) {
        const NodeSpec *node = &nodes[n];
        add_string(key, node->name);
        add_string(key, node->op->name);
        ADD(key, node->doubles);
        ADD(key, node->inputs.count);
        for (int i = 0; i < node->inputs.count; i++)
            add_node_input(key, &node->inputs.at[i]);
        ADD(key, node->attrs.count);
        for (int i = 0; i < node->attrs.count; i++)
            add_attr(key, &node->attrs.at[i]);
        add_loop(key, node->loop);
    }
}

static void add_query(Text *key, const Query *query)
{
    const Iterate *loop = query->iterate;
    bool flags[] = {query->base64, query->dry_run, query->profile, query->doubles, loop};
    ADD(key, flags);
    ADD(key, query->timeout);
    add_nodes(key, query->nodes.at, query->nodes.count);
    add_nodes(key, query->gradients, query->gradients != NULL);
    add_names(key, query->outputs);
    if (!loop)
        return;
    ADD(key, loop->steps);
    ADD(key, loop->carry.count);
    for (int i = 0; i < loop->carry.count; i++) {
        add_string(key, loop->carry.at[i].name);
        add_string(key, loop->carry.at[i].next.name);
    }
    add_names(key, &loop->trace);
    add_string(key, loop->until.name);
}

static void add_explanation(Text *key, const Explanation *explanation)
{
    double settings[] = {explanation->method,         explanation->steps,
                         explanation->noise,          explanation->seed,
                         explanation->targets_labels, explanation->reports_outputs};
    ADD(key, settings);
    add_string(key, explanation->of.name);
    add_string(key, explanation->layer.name);
    add_names(key, &explanation->wrt);
}

LruKey plan_key(Scope *scope, const Request *request)
{
    Text key = {.scope = scope};
    uint64_t setting[] = {request->model ? request->model->id : 0,
                          (uint64_t)request->batch_size,
                          (uintptr_t)request->read,
                          (uint64_t)request->input_count,
                          request->careful,
                          request->exact_sizes,
                          request->explanation != NULL};
    ADD(&key, setting);
    if (request->explanation)
        add_explanation(&key, request->explanation);
    for (int i = 0; i < request->input_count; i++) {
        const Input *input = &request->inputs[i];
        const Tensor *tensor = &input->tensor;
        char traits[] = {(char)tensor->dtype, (char)(input->reread != NULL), (char)input->use};
        ADD(&key, traits);
        add_string(&key, input->name);
        add_array(&key, tensor->shape.dim, tensor->shape.rank, sizeof(int));
        add_array(&key, tensor->data, input->keyed ? (int)tensor_words(tensor) : 0, sizeof(Word));
    }
    if (request->text)
        text_add(&key, request->text);
    else
        add_query(&key, request->query);
    return lru_key(key.bytes, key.length);
}

/* Grows and reshapes the graph of a request. Valid nodes come from the cases of the ops' tests, and
 * attrs that those leave out from the op table. */
#include "engine/ops/op.h"
#include "tests/fuzz/mutate.h"
#include "tests/ops/case.h"

#include <string.h>

typedef struct {
    Scope *scope;
    cJSON *request, *inputs, *nodes;
} Edit;

/* Takes JSON with single quotes. What cJSON cannot read, such as a bare NaN, becomes 1. */
static cJSON *parse(char *json)
{
    for (char *c = json; (c = strchr(c, '\''));)
        *c = '"';
    cJSON *value = cJSON_Parse(json);
    return value ? value : cJSON_CreateNumber(1);
}

#define JSON(e, ...) parse(scope_printf((e)->scope, __VA_ARGS__))

static cJSON *pick_child(const cJSON *parent)
{
    return cJSON_GetArrayItem(parent, pick(cJSON_GetArraySize(parent)));
}

static const char *pick_input(const Edit *e)
{
    const cJSON *input = pick_child(e->inputs);
    return input ? input->string : "a";
}

static const char *last_node(const Edit *e)
{
    const cJSON *node = cJSON_GetArrayItem(e->nodes, cJSON_GetArraySize(e->nodes) - 1);
    return json_text(node, "name", pick_input(e));
}

static const char *pick_name(const Edit *e)
{
    return pick(2) ? last_node(e)
                   : json_text(pick(2) ? pick_child(e->nodes) : NULL, "name", pick_input(e));
}

static void add_node(Edit *e, const char *op, const char *inputs, const char *attrs)
{
    cJSON_AddItemToArray(e->nodes,
                         JSON(e, "{'name': 'n%d', 'op': '%s', 'inputs': [%s], 'attrs': {%s}}",
                              pick(1000), op, inputs, attrs ? attrs : ""));
    cJSON_DeleteItemFromObject(e->request, "outputs");
}

static const Case *pick_case(void)
{
    int total = 0;
    const Case *picked = NULL;
    for (int i = 0; i < FAMILY_COUNT; i++)
        for (const Case *c = FAMILIES[i].rows; c->op; c++)
            if (!c->error && !pick(++total))
                picked = c;
    return picked;
}

static void start_from_case(Edit *e)
{
    const Case *c = pick_case();
    Text names = {.scope = e->scope};
    put_member(e->request, "inputs", e->inputs = cJSON_CreateObject());
    put_member(e->request, "nodes", e->nodes = JSON(e, "[%s]", c->nodes ? c->nodes : ""));
    cJSON_DeleteItemFromObject(e->request, "gradients");
    cJSON_DeleteItemFromObject(e->request, "iterate");
    for (int i = 0; i < CASE_INPUTS && c->inputs[i]; i++) {
        put_member(e->inputs, (char[]){(char)('a' + i), '\0'}, JSON(e, "%s", c->inputs[i]));
        text_printf(&names, "%s'%c'", i ? "," : "", 'a' + i);
    }
    add_node(e, c->op, c->arguments ? c->arguments : text_string(&names), c->attrs);
}

/* The case's first input is a value of the graph. */
static void append_case(Edit *e)
{
    const Case *c = pick_case();
    Text names = {.scope = e->scope};
    text_printf(&names, "'%s'", pick_name(e));
    for (int i = 1; i < CASE_INPUTS && c->inputs[i]; i++) {
        const char *name = pick(2) ? pick_name(e) : scope_printf(e->scope, "i%d", pick(1000));
        text_printf(&names, ",'%s'", name);
        if (*name == 'i' && !cJSON_HasObjectItem(e->inputs, name))
            put_member(e->inputs, name, JSON(e, "%s", c->inputs[i]));
    }
    add_node(e, c->op, text_string(&names), c->attrs);
}

static const char *pick_numbers(const Edit *e, int count)
{
    Text list = {.scope = e->scope};
    for (int i = 0; i < count; i++)
        text_printf(&list, "%s%.17g", i ? "," : "", pick(2) ? 1 + pick(3) : pick_number());
    return text_string(&list);
}

static cJSON *pick_attr(const Edit *e, const AttrSpec *spec)
{
    static const char *const words[] = {
        "same",  "valid", "int32", "bool",    "complex64", "float32",   "NCHW",  "NHWC",
        "floor", "ceil",  "round", "nearest", "reflect",   "symmetric", "right", "relu"};
    AttrType type = spec->type == ATTR_PADDING
                        ? PICK(((AttrType[]){ATTR_STRING, ATTR_INT, ATTR_PAIRS}))
                        : spec->type;
    Text pairs = {.scope = e->scope};
    switch (type) {
    case ATTR_BOOL:
        return cJSON_CreateBool(pick(2));
    case ATTR_STRING:
        if (!strcmp(spec->name, "dtype"))
            return cJSON_CreateString(dtype_name(pick(DTYPE_COUNT)));
        return cJSON_CreateString(words[pick(spec->type == ATTR_PADDING ? 2 : COUNT_OF(words))]);
    case ATTR_INTS:
    case ATTR_NUMBERS:
        return JSON(e, "[%s]", pick_numbers(e, pick(6)));
    case ATTR_PAIRS:
        for (int i = pick(6); i > 0; i--)
            text_printf(&pairs, "[%s]%s", pick(2) ? "0,0" : pick_numbers(e, 2), i > 1 ? "," : "");
        return JSON(e, "[%s]", text_string(&pairs));
    default:
        return cJSON_CreateNumber(pick_number());
    }
}

static void set_attr(Edit *e)
{
    const cJSON *node = pick_child(e->nodes);
    for (const Op *const *family = OP_FAMILIES; *family; family++) {
        for (const Op *op = *family; op->name; op++) {
            if (strcmp(op->name, json_text(node, "op", "")) != 0)
                continue;
            int count = 0;
            while (count < MAX_ATTRS && op->attrs[count].name)
                count++;
            const AttrSpec *spec = &op->attrs[pick(count)];
            if (count)
                put_member(cJSON_GetObjectItem(node, "attrs"), spec->name, pick_attr(e, spec));
        }
    }
}

/* An input becomes a node of any size, which takes no room in the body. */
static void widen_input(Edit *e)
{
    const char *name = pick_input(e);
    const cJSON *input = json_get(e->inputs, name), *size;
    Text shape = {.scope = e->scope};
    cJSON_ArrayForEach (size, json_get(input, "shape"))
        text_printf(&shape, "%d,", size->valueint);
    for (const cJSON *row = cJSON_IsObject(input) && !shape.length ? json_get(input, "data")
                                                                   : input;
         cJSON_IsArray(row); row = row->child)
        text_printf(&shape, "%d,", cJSON_GetArraySize(row));
    shape.length -= shape.length > 0;
    const char *sizes = pick(2) ? text_string(&shape) : pick_numbers(e, pick(5));
    cJSON *node = JSON(e, "{'name': '%s', 'op': '%s', 'attrs': {'shape': [%s]}}", name,
                       pick(2) ? "RandomUniform" : "Fill", sizes);
    if (!strcmp(json_text(node, "op", ""), "Fill")) {
        put_member(cJSON_GetObjectItem(node, "attrs"), "value", cJSON_CreateNumber(pick(2)));
        put_member(cJSON_GetObjectItem(node, "attrs"), "dtype",
                   cJSON_CreateString(json_text(input, "dtype", "float32")));
    }
    cJSON_AddItemToArray(e->nodes, node);
    for (int i = cJSON_GetArraySize(e->nodes); i > 1; i--) /* the last node stays the last */
        cJSON_AddItemToArray(e->nodes, cJSON_DetachItemFromArray(e->nodes, 0));
    cJSON_DeleteItemFromObjectCaseSensitive(e->inputs, name);
}

static void retype_input(Edit *e)
{
    const char *name = pick_input(e);
    const cJSON *input = json_get(e->inputs, name);
    cJSON *typed = cJSON_IsObject(input) ? cJSON_Duplicate(input, true) : cJSON_CreateObject();
    if (input && !cJSON_IsObject(input))
        put_member(typed, "data", cJSON_Duplicate(input, true));
    put_member(typed, "dtype", cJSON_CreateString(dtype_name(pick(DTYPE_COUNT))));
    put_member(e->inputs, scope_printf(e->scope, "%s", name), typed);
}

static void add_derivative(Edit *e)
{
    static const char *const ops[] = {"Grad", "Jvp", "Jacobian"};
    const char *op = PICK(ops);
    add_node(e, op,
             scope_printf(e->scope, "'%s', '%s'%s", last_node(e), pick(2) ? "a" : pick_name(e),
                          strcmp(op, "Jvp") ? "" : ", 1"),
             NULL);
}

static void set_field(Edit *e)
{
    const char *name = last_node(e), *input = pick_input(e);
    switch (pick(7)) {
    case 0:
        put_member(e->request, "gradients", JSON(e, "{'of': '%s', 'wrt': ['%s']}", name, input));
        break;
    case 1:
        put_member(e->request, "iterate",
                   JSON(e, "{'steps': 3, 'carry': {'%s': '%s'}, 'trace': ['%s']}", input,
                        pick(2) ? name : input, pick_name(e)));
        break;
    case 2:
        put_member(e->request, "outputs", JSON(e, "['%s:%d', '%s']", name, pick(3), pick_name(e)));
        break;
    case 3:
        put_member(e->request, "encoding", cJSON_CreateString("b64"));
        break;
    case 4:
        put_member(e->request, "defaultFloat", cJSON_CreateString("float64"));
        break;
    default:
        put_member(e->request, pick(2) ? "dryRun" : "profile", cJSON_CreateBool(pick(2)));
    }
}

void mutate_request(Scope *scope, cJSON *request)
{
    static void (*const edits[])(Edit *) = {
        start_from_case, retype_input, retype_input, append_case, append_case,   set_attr,
        set_attr,        set_attr,     widen_input,  set_field,   add_derivative};
    Edit e = {scope, request, cJSON_GetObjectItem(request, "inputs"),
              cJSON_GetObjectItem(request, "nodes")};
    if (cJSON_IsObject(e.inputs) && cJSON_IsArray(e.nodes))
        PICK(edits)(&e);
    else if (cJSON_IsObject(request))
        start_from_case(&e);
}

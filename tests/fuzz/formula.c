/* Each line of the input is a formula over a few tensors. A refusal must say where it lies, and
 * what can be lowered goes on to the server, whose compiler then meets it too. */
#include "engine/formats/formula/formula.h"
#include "engine/base/scanner.h"
#include "engine/ops/network.h"
#include "tests/fuzz/fuzz.h"

#include <stdlib.h>

static const struct {
    const char *name;
    DType dtype;
    Shape shape;
} INPUTS[] = {
    {"x", DT_FLOAT32, {2, {2, 3}}},    {"w", DT_FLOAT32, {2, {3, 3}}}, {"v", DT_FLOAT32, {1, {3}}},
    {"t", DT_FLOAT64, {3, {2, 1, 3}}}, {"s", DT_FLOAT16, {0}},         {"i", DT_INT32, {1, {2}}},
    {"u", DT_UINT8, {1, {3}}},         {"k", DT_UINT64, {1, {1}}},     {"m", DT_BOOL, {2, {2, 3}}},
    {"z", DT_FLOAT32, {2, {0, 3}}},
};

typedef struct {
    Scope *scope;
    LIST(const char *) lines;
} Formulas;

static void lower(void *argument)
{
    const Formulas *f = argument;
    NodeSpecs nodes = {0};
    for (int i = 0; i < f->lines.count; i++)
        formula_read(f->scope, f->lines.at[i], path_index(f->scope, NULL, i), &nodes);
    Graph *g = graph_create(f->scope, FUZZ_MAX_NODES);
    Host *host = NEW(f->scope, Host, 1);
    host->entropy = host->step = input(g, -1, DT_INT32, SCALAR);
    Network *network = network_create(g, host);
    for (int i = 0; i < COUNT_OF(INPUTS); i++)
        network_add_input(network, INPUTS[i].name,
                          (Argument){.value.real = input(g, i, INPUTS[i].dtype, INPUTS[i].shape)});
    for (int i = 0; i < nodes.count; i++)
        network_add_node(network, &nodes.at[i], false);
    network_resolve(network);
    network_check_rest(network);
}

static void check_place(const Formulas *f, const Error *error)
{
    if (error->code == ERR_LIMIT_EXCEEDED)
        return;
    size_t line = *error->path ? strtoul(error->path + 1, NULL, 10) : SIZE_MAX;
    if (line >= (size_t)f->lines.count || error->column < 1 ||
        (size_t)error->column > strlen(f->lines.at[line]) + 1)
        fuzz_fail("\"%s\" is blamed on \"%s\", column %d", error->message, error->path,
                  error->column);
}

static void post(const Formulas *f)
{
    Text request = {f->scope};
    text_add(&request, "POST /v1/run\n\n{\"inputs\":{");
    for (int i = 0; i < COUNT_OF(INPUTS); i++) {
        text_printf(&request, "%s\"%s\":{\"dtype\":\"%s\",\"shape\":%s,\"data\":[", i ? "," : "",
                    INPUTS[i].name, dtype_name(INPUTS[i].dtype),
                    shape_text(f->scope, &INPUTS[i].shape));
        for (int k = 0; k < shape_size(&INPUTS[i].shape); k++)
            text_add(&request, k ? ",1" : "0");
        text_add(&request, "]}");
    }
    for (int i = 0; i < f->lines.count; i++) {
        text_add(&request, i ? "," : "},\"nodes\":[");
        text_quote(&request, f->lines.at[i]);
    }
    text_add(&request, "]}");
    memset(text_room(&request, SCANNER_PADDING), 0, SCANNER_PADDING);
    fuzz_request(&(Trial){f->scope, request.bytes, request.length});
}

void fuzz_formula(const Trial *trial)
{
    Formulas f = {trial->scope};
    char *rest = scope_printf(f.scope, "%s", trial->bytes);
    for (char *line; (line = strsep(&rest, "\n"));)
        PUSH(f.scope, f.lines, line);
    if (scope_try(f.scope, lower, &f))
        post(&f);
    else
        check_place(&f, &f.scope->error);
}

/* `gradserve inspect`: what model_inspect() finds, laid out for a person. */
#include "engine/base/files.h"
#include "engine/base/json.h"
#include "engine/base/table.h"
#include "server/cli/commands.h"

#include <string.h>

enum { COLUMNS = 4, WIDEST_COLUMN = 100, PLACES_SHOWN = 3 };

typedef struct {
    const char *cells[COLUMNS]; /* the last is a number, or NULL */
} Row;

typedef LIST(Row) Rows;

typedef struct {
    Scope *scope;
    Text *out;
    const cJSON *inspection;
    Table weights, nodes, faulty; /* by name */
} Report;

/* A model's names must not steer the terminal, so control characters are spelt out. */
static const char *printable(Scope *scope, const char *string)
{
    Text text = {.scope = scope};
    for (const unsigned char *at = (const unsigned char *)string; *at; at++) {
        bool high_control = *at == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0;
        at += high_control;
        if (high_control || *at < ' ' || *at == 0x7f)
            text_printf(&text, "\\u%04x", *at);
        else
            text_append(&text, at, 1);
    }
    return text_string(&text);
}

static const char *shown(Report *r, const cJSON *object, const char *key)
{
    return printable(r->scope, json_text(object, key, ""));
}

static const char *with_commas(Scope *scope, long long number)
{
    return number < 1000
               ? scope_printf(scope, "%lld", number)
               : scope_printf(scope, "%s,%03lld", with_commas(scope, number / 1000), number % 1000);
}

static int width_of(const char *text)
{
    int width = 0;
    for (; *text; text++)
        width += (*text & 0xc0) != 0x80;
    return width;
}

static void write_table(Report *r, const char *heading, Rows rows)
{
    int widths[COLUMNS] = {0};
    for (int i = 0; i < rows.count; i++)
        for (int k = 0; k < COLUMNS && rows.at[i].cells[k]; k++)
            widths[k] = MAX(widths[k], MIN(width_of(rows.at[i].cells[k]), WIDEST_COLUMN));
    if (rows.count)
        text_printf(r->out, "\n%s\n", heading);
    for (int i = 0; i < rows.count; i++) {
        int owed = 0; /* spaces that the last cell left unused */
        for (int k = 0; k < COLUMNS && rows.at[i].cells[k]; k++) {
            const char *cell = rows.at[i].cells[k];
            int spare = MAX(widths[k] - width_of(cell), 0);
            text_printf(r->out, "%*s%s", 2 + owed + (k == COLUMNS - 1 ? spare : 0), "", cell);
            owed = spare;
        }
        text_add(r->out, "\n");
    }
}

/* "float32 [?, 10]", or "?" if it is not known. */
static const char *type_text(Report *r, const cJSON *tensor)
{
    const cJSON *shape = json_get(tensor, "shape"), *size;
    if (!shape)
        return "?";
    Text text = {.scope = r->scope};
    text_printf(&text, "%s [", json_text(tensor, "dtype", ""));
    cJSON_ArrayForEach (size, shape)
        text_printf(&text, "%s%s",
                    size->valueint < 0 ? "?" : scope_printf(r->scope, "%d", size->valueint),
                    size->next ? ", " : "");
    text_add(&text, "]");
    return text_string(&text);
}

static void write_ends(Report *r, const char *heading, const char *key)
{
    Rows rows = {0};
    const cJSON *spec;
    cJSON_ArrayForEach (spec, json_get(r->inspection, key)) {
        const char *name = json_text(spec, "name", "");
        const cJSON *known = json_get(spec, "shape") ? spec : table_named(&r->nodes, name);
        const char *type = table_named(&r->faulty, name) ? "?" : type_text(r, known);
        if (!known && !json_get(r->inspection, "reason") && !strcmp(key, "inputs"))
            type = scope_printf(r->scope, "%s of any shape", json_text(spec, "dtype", ""));
        PUSH(r->scope, rows,
             (Row){{shown(r, spec, "name"), type,
                    json_get(spec, "alias")
                        ? scope_printf(r->scope, "also called %s", shown(r, spec, "alias"))
                        : NULL}});
    }
    write_table(r, heading, rows);
}

/* Weights of other dtypes are a graph's sizes and axes. */
static long long parameters_of(const cJSON *weight)
{
    long long count = !strcmp(json_text(weight, "dtype", ""), "float32");
    const cJSON *size;
    cJSON_ArrayForEach (size, json_get(weight, "shape"))
        count *= size->valueint;
    return count;
}

static long long parameters_among(Report *r, const cJSON *inputs)
{
    long long count =
        cJSON_IsString(inputs) ? parameters_of(table_named(&r->weights, inputs->valuestring)) : 0;
    const cJSON *input;
    cJSON_ArrayForEach (input, inputs)
        count += parameters_among(r, input);
    return count;
}

/* A layer with an activation is two nodes, and is shown as one. */
static bool is_first_half(Report *r, const cJSON *node)
{
    return !strcmp(json_text(node, "name", ""),
                   scope_printf(r->scope, "%s/preactivation", json_text(node->next, "name", "")));
}

static void write_nodes(Report *r, bool layers)
{
    Rows rows = {0};
    PUSH(r->scope, rows, (Row){{"Name", layers ? "Class" : "Op", "Output", "Parameters"}});
    const cJSON *node;
    cJSON_ArrayForEach (node, json_get(r->inspection, "nodes")) {
        const cJSON *first = node;
        node = layers && is_first_half(r, node) ? node->next : node;
        bool plain = !strcmp(json_text(first, "op", ""), "Identity");
        long long count = parameters_among(r, json_get(plain ? node : first, "inputs"));
        if (*json_text(node, "op", "")) /* or it is the inspection's own */
            PUSH(r->scope, rows,
                 (Row){{shown(r, node, "name"), shown(r, plain ? node : first, "op"),
                        type_text(r, node), count ? with_commas(r->scope, count) : NULL}});
    }
    if (rows.count > 1)
        write_table(r, layers ? "Layers" : "Nodes", rows);
}

typedef struct {
    const char *cause;
    NameList places;
} Finding;

static void write_finding(Report *r, const Finding *finding)
{
    const NameList *places = &finding->places;
    text_printf(r->out, "  - %s", finding->cause);
    for (int i = 0; i < MIN(places->count, PLACES_SHOWN); i++)
        text_printf(r->out, "%s%s", i ? ", " : " (in ", places->at[i]);
    if (places->count > PLACES_SHOWN)
        text_printf(r->out, " and %d more", places->count - PLACES_SHOWN);
    text_add(r->out, places->count ? ")\n" : "\n");
}

/* One line for each cause. */
static void write_problems(Report *r)
{
    Table by_cause = {.scope = r->scope};
    LIST(Finding *) findings = {0};
    const cJSON *problem;
    cJSON_ArrayForEach (problem, json_get(r->inspection, "problems")) {
        const char *cause = shown(r, problem, "cause");
        Finding *finding = table_named(&by_cause, cause);
        if (!finding) {
            finding = scope_copy(r->scope, &(Finding){cause}, sizeof *finding);
            table_put(&by_cause, cause, finding);
            PUSH(r->scope, findings, finding);
        }
        if (json_get(problem, "place"))
            PUSH(r->scope, finding->places, shown(r, problem, "place"));
    }
    bool loads = !json_get(r->inspection, "reason");
    text_printf(r->out, "\n%s\n",
                !loads           ? "The model does not load:"
                : findings.count ? "The model loads, but these nodes cannot be computed:"
                                 : "The model loads, and nothing in it is unsupported.");
    for (int i = 0; i < findings.count; i++)
        write_finding(r, findings.at[i]);
    if (!loads && !findings.count)
        write_finding(r, &(Finding){shown(r, r->inspection, "reason")});
}

static void write_summary(Report *r, const char *folder)
{
    long long parameters = 0;
    const cJSON *weight, *labels = json_get(r->inspection, "labels");
    cJSON_ArrayForEach (weight, json_get(r->inspection, "weights"))
        parameters += parameters_of(weight);
    text_printf(r->out, "Folder:      %s\n", printable(r->scope, folder));
    if (json_get(r->inspection, "format"))
        text_printf(r->out, "Format:      %s\nParameters:  %s\n", shown(r, r->inspection, "format"),
                    with_commas(r->scope, parameters));
    if (labels)
        text_printf(r->out, "Labels:      %d\n", cJSON_GetArraySize(labels));
}

static Table index_by(Scope *scope, const cJSON *items, const char *key)
{
    Table table = {.scope = scope};
    const cJSON *item;
    cJSON_ArrayForEach (item, items)
        table_put(&table, json_text(item, key, ""), item);
    return table;
}

static void inspect(Console *console)
{
    Scope *scope = console->scope;
    const char *folder = command_find_model(console, console->options->subject).at->path;
    Text json = {.scope = scope};
    model_inspect(folder, console->options->engine.max_nodes, &json);
    const cJSON *inspection = json_parse(scope, text_string(&json));
    Report r = {scope,
                &console->output,
                inspection,
                index_by(scope, json_get(inspection, "weights"), "name"),
                index_by(scope, json_get(inspection, "nodes"), "name"),
                index_by(scope, json_get(inspection, "problems"), "place")};
    write_summary(&r, folder);
    write_ends(&r, "Inputs", "inputs");
    write_ends(&r, "Outputs", "outputs");
    write_nodes(&r, !strcmp(json_text(inspection, "format", ""), "tfjs-layers"));
    write_problems(&r);
    console->status = json_get(inspection, "reason") != NULL;
}

int command_inspect(const Options *options)
{
    return command_perform(options, inspect);
}

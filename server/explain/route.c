#include "server/explain/route.h"

#include "engine/base/base64.h"
#include "server/api/reply_write.h"
#include "server/codec/tensor_write.h"
#include "server/explain/heat_map.h"
#include "server/explain/request.h"
#include "server/protocols/tf_serving/values.h"

#include <stdlib.h>
#include <string.h>

enum { LONGEST_SIDE = 2048 }; /* of a heat map that is drawn over a file */

typedef struct {
    ExplainRequest asked;
    bool wants_png;
    bool *is_file; /* by input: whether it came as PNG or JPEG */
} Explaining;

typedef struct {
    const Result *at;
    int count;
} Results;

static Results section_of(const Reply *reply, Section section)
{
    Results results = {reply->results};
    for (int i = 0; i < reply->result_count; i++) {
        results.at += reply->results[i].section < section;
        results.count += reply->results[i].section == section;
    }
    return results;
}

static int example_count(const Reply *reply)
{
    return section_of(reply, SECTION_EXAMPLES).at->tensor.shape.dim[0];
}

static void add_member(Text *json, const char *name, const char *string)
{
    if (!string)
        return;
    text_printf(json, ",\"%s\":", name);
    text_quote(json, string);
}

/* Labels are for the scores only if they are as many. */
static void write_labels(Text *json, const ModelInfo *info, const Reply *reply)
{
    const Tensor *targets = &section_of(reply, SECTION_EXAMPLES).at->tensor;
    for (int i = 0; i < targets->shape.dim[0]; i++) {
        text_add(json, i ? "," : ",\"label\":[");
        if (info->labels.count == reply->explained->classes)
            text_quote(json, info->labels.at[targets->data[i].i]);
        else
            text_add(json, "null");
    }
    text_add(json, "]");
}

/* The tensors that the engine chose. */
static void write_choices(Text *json, const Explained *explained)
{
    add_member(json, "of", explained->of);
    add_member(json, "before", explained->before);
    add_member(json, "layer", explained->layer);
    for (int i = 0; i < explained->embeddings.count; i++) {
        text_add(json, i ? "," : ",\"embeddings\":{");
        text_quote(json, explained->embeddings.at[i].tokens);
        text_add(json, ":");
        text_quote(json, explained->embeddings.at[i].vectors);
    }
    text_add(json, explained->embeddings.count ? "}" : "");
}

/* All but the attributions, as members of an object. */
static void write_summary(Text *json, const Exchange *exchange)
{
    const Explaining *x = exchange->state;
    const Reply *reply = &exchange->job->reply;
    const Explained *explained = reply->explained;
    text_printf(json, "\"method\":\"%s\"", METHOD_NAMES[x->asked.request->explanation->method]);
    if (exchange->role == ROLE_FULL)
        write_choices(json, explained);
    if (explained->steps)
        text_printf(json, ",\"steps\":%d", explained->steps);
    write_labels(json, model_info(exchange->model->model), reply);
    Results examples = section_of(reply, SECTION_EXAMPLES);
    for (int i = 0; i < examples.count; i++) {
        text_printf(json, ",\"%s\":", examples.at[i].name);
        tensor_write_data(json, &examples.at[i].tensor);
    }
}

/* An input that is a batch of pictures, with the attributions to draw over it. */
typedef struct {
    int input;
    int channel_axis;
    const Tensor *attributions; /* NULL if there is no such input */
} Drawing;

/* Grad-CAM's map lies over the first picture. */
static const Tensor *attributions_for(const Exchange *exchange, const Input *input)
{
    const Reply *reply = &exchange->job->reply;
    const Model *model = exchange->model->model;
    const TensorSpec *spec = model_expects(model, input->name);
    Results results = section_of(reply, SECTION_ATTRIBUTIONS);
    if (reply->explained->layer)
        return results.at->tensor.shape.rank == 3 && spec ? &results.at->tensor : NULL;
    for (int i = 0; i < results.count; i++)
        if (spec && model_expects(model, results.at[i].name) == spec)
            return &results.at[i].tensor;
    return NULL;
}

static Drawing find_drawing(const Exchange *exchange)
{
    const Request *request = ((const Explaining *)exchange->state)->asked.request;
    for (int i = 0; i < request->input_count; i++) {
        const Input *input = &request->inputs[i];
        TensorSpec seen = {.dtype = input->tensor.dtype, .shape = input->tensor.shape};
        const Tensor *attributions = attributions_for(exchange, input);
        if (input->use == INPUT_PLAIN && attributions && tensor_words(attributions) &&
            pictures_suit(&seen) && seen.shape.dim[0] == example_count(&exchange->job->reply))
            return (Drawing){i, pictures_options(&seen).channels_first ? 1 : 3, attributions};
    }
    return (Drawing){0};
}

static void draw(Text *png, const Explaining *x, Drawing drawing, int example)
{
    Scope *scope = scope_child(png->scope);
    const Input *input = &x->asked.request->inputs[drawing.input];
    Tensor heat = heat_of(scope, drawing.attributions, example,
                          drawing.attributions->shape.rank == 4 ? drawing.channel_axis : 0);
    Backdrop backdrop = x->is_file[drawing.input]
                            ? pictures_backdrop(scope, input, example, LONGEST_SIDE)
                            : heat_backdrop(scope, &input->tensor, example, drawing.channel_axis);
    heat_draw(png, &heat, &backdrop);
    scope_free(scope);
}

static void write_heat_maps(Exchange *exchange)
{
    Text *json = &exchange->reply, png = {exchange->scope};
    Drawing drawing = find_drawing(exchange);
    for (int i = 0; drawing.attributions && i < example_count(&exchange->job->reply); i++) {
        png.length = 0;
        draw(&png, exchange->state, drawing, i);
        text_add(json, i ? "," : ",\"heatmap\":[");
        base64_quote(json, png.bytes, png.length);
    }
    text_add(json, drawing.attributions ? "]" : "");
}

static void write_json(Exchange *exchange)
{
    const Explaining *x = exchange->state;
    const Reply *reply = &exchange->job->reply;
    Text *json = &exchange->reply;
    if (x->asked.has_instances) {
        Results attributions = section_of(reply, SECTION_ATTRIBUTIONS);
        tf_write_outputs(json, model_info(exchange->model->model), reply, true);
        text_add(json, ",\"explanations\":");
        tf_write_results(json, attributions.at, attributions.count, true);
    } else {
        reply_write(json, reply);
    }
    text_add(json, ",");
    write_summary(json, exchange);
    if (x->asked.wants_heat_maps)
        write_heat_maps(exchange);
    text_add(json, "}\n");
}

static void write_png(Exchange *exchange)
{
    enum { LONGEST_HEADER = 4000 }; /* that proxies pass on */
    Drawing drawing = find_drawing(exchange);
    require(exchange, drawing.attributions, ERR_INVALID_REQUEST,
            "no picture is explained, so there is no heat map; accept application/json");
    int examples = example_count(&exchange->job->reply);
    require(exchange, examples == 1, ERR_INVALID_REQUEST,
            "a PNG shows one picture, not %d; accept application/json, and set \"heatmap\"",
            examples);
    draw(&exchange->reply, exchange->state, drawing, 0);
    exchange->content_type = "image/png";
    Text summary = {exchange->scope};
    text_add(&summary, "{");
    write_summary(&summary, exchange);
    text_add(&summary, "}");
    if (summary.length <= LONGEST_HEADER)
        PUSH(exchange->scope, exchange->headers, (Header){"X-Explanation", text_string(&summary)});
}

static void finish(Exchange *exchange)
{
    const Explaining *x = exchange->state;
    Reply *reply = &exchange->job->reply;
    if (exchange->role != ROLE_FULL && reply->explained->layer) /* whose name the map has */
        reply->results[section_of(reply, SECTION_ATTRIBUTIONS).at - reply->results].name = "layer";
    if (x->wants_png || x->asked.wants_heat_maps)
        exchange_then_slowly(exchange, x->wants_png ? write_png : write_json);
    else
        write_json(exchange);
}

/* The quality that an Accept header gives a media type by its own name, or 0. */
static double quality_of(const char *accept, const char *type)
{
    const char *entry = accept ? strcasestr(accept, type) : NULL,
               *quality = entry ? strcasestr(entry, "q=") : NULL;
    return !entry ? 0 : quality && quality < strchrnul(entry, ',') ? strtod(quality + 2, NULL) : 1;
}

void route_explain(Exchange *exchange)
{
    Explaining *x = exchange->state = NEW(exchange->scope, Explaining, 1);
    const char *accept = exchange_header(exchange, "Accept");
    x->wants_png = quality_of(accept, "image/png") > quality_of(accept, "application/json");
    x->asked = explain_request_read(exchange);
    const Request *request = x->asked.request;
    x->is_file = NEW(exchange->scope, bool, request->input_count);
    for (int i = 0; i < request->input_count; i++)
        x->is_file[i] = pictures_are_pending(&request->inputs[i]);
    exchange_run(exchange, request, finish);
}

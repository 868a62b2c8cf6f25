#include "server/explain/arguments.h"

#include "engine/base/base64.h"
#include "server/codec/pictures.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char IMAGE_FIELDS[] = "channels size range mean std fit";
static const char NAME_FIELDS[] = "of wrt layer outputs"; /* ONNX has names such as 495 */

/* Adds one number, or several with commas between them. Returns false for any other text. */
static bool add_numbers(Text *json, const char *text)
{
    size_t start = json->length;
    bool is_list = strchr(text, ',') || *text == '[';
    text_add(json, is_list ? "[" : "");
    for (const char *at = text + (*text == '['); strspn(at, " +-.0123456789");) {
        char *end;
        double number = strtod(at, &end);
        if (end == at || !isfinite(number))
            break;
        text_printf(json, "%.17g", number);
        if (!strcmp(end, *text == '[' ? "]" : "")) {
            text_add(json, is_list ? "]" : "");
            return true;
        }
        if (*end != ',')
            break;
        text_add(json, ",");
        at = end + 1;
    }
    json->length = start;
    return false;
}

/* Quotes make a string of what would be a number, such as the label "7". */
static void add_argument(Text *json, const Header *argument)
{
    const char *value = argument->value;
    size_t length = strlen(value);
    text_add(json, json->bytes[json->length - 1] == '{' ? "" : ",");
    text_quote(json, argument->name);
    text_add(json, ":");
    if (length > 1 && *value == '"' && value[length - 1] == '"')
        text_quote(json, scope_printf(json->scope, "%.*s", (int)length - 2, value + 1));
    else if (is_one_of(argument->name, "heatmap profile") && is_one_of(value, "true false"))
        text_add(json, value);
    else if (is_one_of(argument->name, NAME_FIELDS) || !add_numbers(json, value))
        text_quote(json, value);
}

static void add_picture(Text *json, const Exchange *exchange)
{
    const ModelInfo *info = model_info(exchange->model->model);
    require(exchange, info->inputs.count == 1, ERR_INVALID_REQUEST,
            "the model has %d inputs, so the body must be JSON that names them",
            info->inputs.count);
    const TensorSpec *spec = info->inputs.at;
    require(exchange, spec->shape.rank < 0 || pictures_suit(spec), ERR_INVALID_REQUEST,
            "the body is a picture, but the model's \"%.80s\" has shape %s", spec->name,
            shape_text(exchange->scope, &spec->shape));
    text_add(json, "\"inputs\":{");
    text_quote(json, spec->name);
    text_add(json, ":{\"image\":");
    base64_quote(json, exchange->body, exchange->body_length);
    for (int i = 0; i < exchange->arguments.count; i++)
        if (is_one_of(exchange->arguments.at[i].name, IMAGE_FIELDS))
            add_argument(json, &exchange->arguments.at[i]);
    text_add(json, "}}");
}

Scanner arguments_as_json(const Exchange *exchange, bool has_picture)
{
    Text json = {exchange->scope};
    text_add(&json, "{");
    if (has_picture)
        add_picture(&json, exchange);
    for (int i = 0; i < exchange->arguments.count; i++) {
        const Header *argument = &exchange->arguments.at[i];
        if (*argument->name && !(has_picture && is_one_of(argument->name, IMAGE_FIELDS)))
            add_argument(&json, argument);
    }
    text_add(&json, "}");
    memset(text_room(&json, SCANNER_PADDING), 0, SCANNER_PADDING);
    return scanner_create(json.scope, json.bytes, json.length);
}

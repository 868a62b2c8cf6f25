#include "server/api/request_read.h"

#include "server/codec/tensor_read.h"

#include <string.h>

typedef LIST(Input) InputList;

static InputList read_inputs(Scanner *s, const Model *model, Expected expected)
{
    enum { MAX_INPUT_COUNT = 100000 };
    InputList inputs = {0};
    const Path *path = s->scope->at;
    if (*s->at != '{') {
        bool absent = *s->at == 'n';
        scan_copy(s, NULL);
        require(s, absent, ERR_INVALID_REQUEST,
                "inputs must be an object that maps names to tensors");
        return inputs;
    }
    for (bool more = scan_open(s); more; more = scan_next(s, '}')) {
        require(s, inputs.count < MAX_INPUT_COUNT, ERR_LIMIT_EXCEEDED,
                "the request has more than the limit of %d inputs", MAX_INPUT_COUNT);
        const char *name = scan_key(s);
        expected.spec = model ? model_expects(model, name) : NULL;
        Input input = tensor_read(s, path_key(s->scope, path, name), expected);
        input.name = name;
        PUSH(s->scope, inputs, input);
        s->scope->at = path;
    }
    return inputs;
}

Request *request_read(const Exchange *exchange, const Model *model, bool declarations)
{
    Scanner scanner = scanner_create(exchange->scope, exchange->body, exchange->body_length),
            *s = &scanner;
    Text skeleton = {.scope = s->scope};
    InputList inputs = {0};
    Expected expected = {.declaration = declarations};
    bool has_inputs = false;
    if (scan_peek(s) != '{')
        scan_expected(s, "an object");
    for (bool more = scan_open(s); more; more = scan_next(s, '}')) {
        Scanner key = *s;
        const char *name = scan_key(s);
        expected.doubles |=
            !strcmp(name, "defaultFloat") && !strncmp(s->at, "\"float64\"", strlen("\"float64\""));
        if (!strcmp(name, "inputs")) {
            s->scope->at = path_key(s->scope, NULL, "inputs");
            require(s, !has_inputs, ERR_DUPLICATE, "the field \"inputs\" is given twice");
            inputs = read_inputs(s, model, expected);
            has_inputs = true;
        } else {
            text_add(&skeleton, skeleton.length ? "," : "{");
            scan_copy(&key, &skeleton);
            text_add(&skeleton, ":");
            scan_copy(s, &skeleton);
        }
        s->scope->at = NULL;
    }
    scan_end(s);
    /* With inputs alone it shares its plan with the other protocols, and with a model's warm-up. */
    Request request = {inputs.at, inputs.count, model, &EMPTY_QUERY};
    if (skeleton.length) {
        text_add(&skeleton, "}");
        request = (Request){inputs.at, inputs.count,           model,
                            NULL,      text_string(&skeleton), query_from_json};
    }
    return scope_copy(s->scope, &request, sizeof request);
}

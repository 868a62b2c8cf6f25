#include "server/api/request_read.h"

#include <string.h>

/* A weight's shape and dtype would show in the errors of a caller who may not know of it. */
const TensorSpec *request_expects(const RequestReader *reader, const char *name)
{
    return reader->model &&
                   (reader->role == ROLE_FULL || model_declares(reader->model, name, false))
               ? model_expects(reader->model, name)
               : NULL;
}

void request_read_tensors(RequestReader *reader, Scanner *s, InputUse use)
{
    enum { MAX_INPUT_COUNT = 100000 };
    Expected expected = reader->expected;
    const Path *path = s->scope->at;
    if (*s->at != '{') {
        bool absent = *s->at == 'n';
        scan_copy(s, NULL);
        require(s, absent, ERR_INVALID_REQUEST, "%s must be an object that maps names to tensors",
                path->key);
        return;
    }
    for (bool more = scan_open(s); more; more = scan_next(s, '}')) {
        require(s, reader->inputs.count < MAX_INPUT_COUNT, ERR_LIMIT_EXCEEDED,
                "the request has more than the limit of %d inputs", MAX_INPUT_COUNT);
        const char *name = scan_key(s);
        expected.spec = request_expects(reader, name);
        Input input = tensor_read(s, path_key(s->scope, path, name), expected);
        input.name = name;
        input.use = use;
        PUSH(s->scope, reader->inputs, input);
        s->scope->at = path;
    }
}

void request_read_object(RequestReader *reader, Scanner *s)
{
    Text *skeleton = &reader->skeleton;
    skeleton->scope = s->scope;
    if (scan_peek(s) != '{')
        scan_expected(s, "an object");
    for (bool more = scan_open(s); more; more = scan_next(s, '}')) {
        Scanner key = *s;
        const char *name = scan_key(s);
        reader->expected.doubles |=
            !strcmp(name, "defaultFloat") && !strncmp(s->at, "\"float64\"", strlen("\"float64\""));
        if (!strcmp(name, "inputs")) {
            s->scope->at = path_key(s->scope, NULL, "inputs");
            require(s, !reader->has_inputs, ERR_DUPLICATE, "the field \"inputs\" is given twice");
            request_read_tensors(reader, s, INPUT_PLAIN);
            reader->has_inputs = true;
        } else if (!reader->read_field || !reader->read_field(reader, s, name)) {
            text_add(skeleton, skeleton->length ? "," : "{");
            scan_copy(&key, skeleton);
            text_add(skeleton, ":");
            scan_copy(s, skeleton);
        }
        s->scope->at = NULL;
    }
    scan_end(s);
}

Request *request_finish(RequestReader *reader)
{
    Text *skeleton = &reader->skeleton;
    /* With inputs alone it shares its plan with the other protocols, and with a model's warm-up. */
    Request request = {reader->inputs.at, reader->inputs.count, reader->model};
    if (skeleton->length) {
        text_add(skeleton, "}");
        request.text = text_string(skeleton);
        request.read = query_from_json;
    } else {
        request.query = &EMPTY_QUERY;
    }
    return scope_copy(skeleton->scope, &request, sizeof request);
}

Request *request_read(const Exchange *exchange, const Model *model, bool declarations)
{
    Scanner scanner = scanner_create(exchange->scope, exchange->body, exchange->body_length);
    RequestReader reader = {model, {.declaration = declarations}, .role = exchange->role};
    request_read_object(&reader, &scanner);
    return request_finish(&reader);
}

#include "server/api/request_read.h"

#include "server/codec/tensor_read.h"

#include <string.h>

typedef LIST(Input) InputList;

/* Reads a member's name, and copies it to the skeleton as it was written. */
static const char *copy_key(Scanner *s, Text *skeleton)
{
    Scanner again = *s;
    const char *key = scan_key(s);
    scan_copy(&again, skeleton);
    text_add(skeleton, ":");
    return key;
}

static void lift_inputs(Scanner *s, Text *skeleton, InputList *inputs, const Model *model,
                        bool declarations)
{
    enum { MAX_INPUT_COUNT = 100000 };
    const Path *path = s->scope->at = path_key(s->scope, NULL, "inputs");
    if (*s->at != '{') {
        bool absent = *s->at == 'n';
        scan_copy(s, skeleton);
        require(s, absent, ERR_INVALID_REQUEST,
                "inputs must be an object that maps names to tensors");
        return;
    }
    text_add(skeleton, "{");
    for (bool more = scan_open(s); more;) {
        require(s, inputs->count < MAX_INPUT_COUNT, ERR_LIMIT_EXCEEDED,
                "the request has more than the limit of %d inputs", MAX_INPUT_COUNT);
        const char *name = copy_key(s, skeleton);
        PUSH(s->scope, *inputs,
             tensor_read(s, path_key(s->scope, path, name),
                         (Expected){model ? model_expects(model, name) : NULL, declarations}));
        s->scope->at = path;
        more = scan_next(s, '}');
        text_add(skeleton, more ? "0," : "0");
    }
    text_add(skeleton, "}");
}

Request *request_read(const Exchange *exchange, const Model *model, bool declarations)
{
    Scanner scanner = scanner_create(exchange->scope, exchange->body, exchange->body_length),
            *s = &scanner;
    Text skeleton = {.scope = s->scope};
    InputList inputs = {0};
    bool lifted = false;
    if (scan_peek(s) != '{')
        scan_expected(s, "an object");
    text_add(&skeleton, "{");
    for (bool more = scan_open(s); more;) {
        /* A repeat stays in the skeleton, where it is refused. */
        if (!strcmp(copy_key(s, &skeleton), "inputs") && !lifted) {
            lift_inputs(s, &skeleton, &inputs, model, declarations);
            lifted = true;
        } else {
            scan_copy(s, &skeleton);
        }
        s->scope->at = NULL;
        more = scan_next(s, '}');
        text_append(&skeleton, ",", more);
    }
    text_add(&skeleton, "}");
    scan_end(s);
    return scope_copy(s->scope, &(Request){text_string(&skeleton), inputs.at, inputs.count, model},
                      sizeof(Request));
}

/* POST /v1/run. One scan lifts the inputs into typed buffers and leaves a small skeleton, which is
 * all that the engine parses, and only if it has not seen it before. */
#include "server/exchange.h"
#include "server/tensor_read.h"
#include "server/tensor_write.h"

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

static void lift_inputs(Scanner *s, Text *skeleton, InputList *inputs)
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
        PUSH(s->scope, *inputs, tensor_read(s, path_key(s->scope, path, name)));
        s->scope->at = path;
        more = scan_next(s, '}');
        text_add(skeleton, more ? "0," : "0");
    }
    text_add(skeleton, "}");
}

static const Request *read_request(const Exchange *exchange)
{
    Scanner scanner = scanner_create(exchange->scope, exchange->body, exchange->body_length),
            *s = &scanner;
    Text skeleton = {.scope = s->scope};
    InputList inputs = {0};
    if (scan_peek(s) != '{')
        scan_expected(s, "an object");
    text_add(&skeleton, "{");
    for (bool more = scan_open(s); more;) {
        if (!strcmp(copy_key(s, &skeleton), "inputs"))
            lift_inputs(s, &skeleton, &inputs);
        else
            scan_copy(s, &skeleton);
        s->scope->at = NULL;
        more = scan_next(s, '}');
        text_append(&skeleton, ",", more);
    }
    text_add(&skeleton, "}");
    scan_end(s);
    return scope_copy(s->scope, &(Request){text_string(&skeleton), inputs.at, inputs.count},
                      sizeof(Request));
}

static void write_reply(Text *json, const Reply *reply)
{
    static const char *const sections[SECTION_COUNT] = {"outputs", "gradients", "trace"};
    size_t bound = 256;
    for (int i = 0; i < reply->result_count; i++)
        bound += 6 * strlen(reply->results[i].name) +
                 tensor_write_bound(&reply->results[i].tensor, reply->base64);
    text_room(json, bound);

    text_add(json, "{\"outputs\":{");
    for (int i = 0; i < reply->result_count; i++) {
        const Result *result = &reply->results[i];
        if (result->section != (i ? result[-1].section : SECTION_OUTPUTS)) {
            text_add(json, "},\"");
            text_add(json, sections[result->section]);
            text_add(json, "\":{");
        } else if (i) {
            text_add(json, ",");
        }
        text_quote(json, result->name);
        text_add(json, ":");
        tensor_write(json, &result->tensor, reply->base64);
    }
    text_add(json, "}");
    if (reply->steps)
        text_printf(json, ",\"steps\":%d", reply->steps);
    if (reply->dry_run)
        text_printf(json, ",\"plan\":{\"kernels\":%d,\"bytes\":%zu,\"flops\":%.0f}", reply->kernels,
                    reply->bytes, reply->flops);
    text_add(json, "}\n");
}

static void finish_run(Exchange *exchange)
{
    write_reply(&exchange->reply, &exchange->job->reply);
}

void route_run(Exchange *exchange)
{
    Job *job = engine_prepare(exchange->engine, exchange->scope, read_request(exchange));
    if (job->complete) {
        write_reply(&exchange->reply, &job->reply);
        return;
    }
    exchange->job = job;
    exchange->finish = finish_run;
}

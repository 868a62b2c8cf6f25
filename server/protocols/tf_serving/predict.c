/* TensorFlow Serving's :predict. The reply takes the form of the request, rows or columns. */
#include "server/codec/members.h"
#include "server/protocols/tf_serving/routes.h"
#include "server/protocols/tf_serving/values.h"

#include <string.h>

static void write_reply(Exchange *exchange, bool rows)
{
    tf_write_outputs(&exchange->reply, model_info(exchange->model->model), &exchange->job->reply,
                     rows);
    text_add(&exchange->reply, "}\n");
}

static void write_rows(Exchange *exchange)
{
    write_reply(exchange, true);
}

static void write_columns(Exchange *exchange)
{
    write_reply(exchange, false);
}

static void check_signature_name(Scanner *s, const Path *path)
{
    const char *name = json_string(s->scope, members_tree(s), path, "signature_name");
    require(s, !*name || !strcmp(name, "serving_default"), ERR_UNKNOWN_NAME,
            "the model has no signature \"%.80s\", only \"serving_default\"", name);
}

void tf_predict(Exchange *exchange)
{
    enum { INSTANCES, INPUTS, SIGNATURE_NAME };
    static const char *const names[] = {"instances", "inputs", "signature_name"};
    Scanner s = scanner_create(exchange->scope, exchange->body, exchange->body_length);
    Invocation call = invocation_create(exchange->scope, exchange->model->model);
    Members members = {&s, NULL, names, COUNT_OF(names)};
    Step *finish = NULL;
    for (int field; (field = members_next(&members)) >= 0;) {
        if (field == SIGNATURE_NAME) {
            check_signature_name(&s, members.at);
            continue;
        }
        require(exchange, !finish, ERR_INVALID_REQUEST,
                "the request must have instances or inputs, not both");
        (field == INSTANCES ? tf_read_rows : tf_read_columns)(&call, &s, members.at);
        finish = field == INSTANCES ? write_rows : write_columns;
    }
    scan_end(&s);
    require(exchange, finish, ERR_INVALID_REQUEST, "the request must have instances or inputs");
    exchange_run(exchange, invocation_request(&call), finish);
}

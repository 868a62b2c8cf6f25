/* `gradserve run`: one exchange, with a file for its body and this thread in place of HTTP's. */
#include "engine/base/scanner.h"
#include "server/api/error_reply.h"
#include "server/api/routes.h"
#include "server/cli/commands.h"

#include <errno.h>
#include <fcntl.h>
#include <semaphore.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void read_body(Console *console, Exchange *exchange)
{
    enum { PIECE = 1 << 16 };
    const char *name = console->options->subject;
    size_t max_body = (size_t)console->options->http.max_body;
    bool piped = !strcmp(name, "-");
    int fd = piped ? STDIN_FILENO : open(name, O_RDONLY | O_CLOEXEC);
    Text body = {.scope = console->scope};
    ssize_t count = fd < 0 ? -1 : 1;
    while (count > 0 && body.length <= max_body) {
        count = read(fd, text_room(&body, PIECE), PIECE);
        body.length += (size_t)MAX(count, 0);
    }
    require(console, count >= 0, ERR_INVALID_REQUEST, "cannot read %.200s: %s",
            piped ? "standard input" : name, strerror(errno));
    if (!piped)
        close(fd);
    require(console, body.length <= max_body, ERR_LIMIT_EXCEEDED,
            "the request is larger than the limit (--max-body) of %zu MiB", max_body >> 20);
    memset(text_room(&body, SCANNER_PADDING), 0, SCANNER_PADDING);
    exchange->body = body.bytes;
    exchange->body_length = body.length;
}

static void stop_engine(void *engine)
{
    engine_stop(engine);
}

static Engine *start_engine(Console *console)
{
    EngineConfig config = console->options->engine;
    config.workers = config.workers ? config.workers : 1; /* more would only take time to start */
    Error error;
    Engine *engine = engine_start(&config, &error);
    if (!engine)
        scope_fail_with(console->scope, &error);
    scope_defer(console->scope, stop_engine, engine);
    return engine;
}

/* The highest version that loads, as a server would take. */
static Model *load_model(Console *console, Engine *engine, ModelFolders versions)
{
    Error first, later;
    for (int i = 0; i < versions.count; i++) {
        Model *model = model_load(engine, versions.at[i].path, i ? &later : &first);
        if (model)
            return model_hand_to(console->scope, model);
    }
    fail(console, ERR_INVALID_MODEL, "the model \"%.100s\" did not load: %.280s",
         console->options->model, first.message);
}

typedef struct {
    Exchange exchange;
    sem_t resumed;
} Run;

static void wake(Exchange *exchange)
{
    sem_post(&((Run *)exchange)->resumed);
}

static void answer(Run *run)
{
    sem_init(&run->resumed, 0, 0);
    while (!exchange_advance(&run->exchange)) {
        exchange_hand_over(&run->exchange);
        while (sem_wait(&run->resumed))
            continue;
    }
    sem_destroy(&run->resumed);
}

static void run_request(Console *console)
{
    const Options *options = console->options;
    Scope *scope = console->scope;
    Services services = {0};
    ModelStatus status = {options->model};
    Run run = {{scope, &services, .reply.scope = scope, .next = route_run, .may_be_slow = true,
                .resume = wake}};
    Exchange *exchange = &run.exchange;
    ModelFolders versions =
        options->model ? command_find_model(console, options->model) : (ModelFolders){0};
    read_body(console, exchange);
    services.engine = start_engine(console);
    status.model = versions.count ? load_model(console, services.engine, versions) : NULL;
    exchange->model = status.model ? &status : NULL;
    answer(&run);
    if (!scope->error.code) {
        console->output = exchange->reply;
        return;
    }
    error_reply(exchange);
    fputs(text_string(&exchange->reply), stderr);
    console->status = 1;
}

int command_run(const Options *options)
{
    return command_perform(options, run_request);
}

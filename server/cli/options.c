#include "server/cli/options.h"

#include "engine/base/scanner.h"
#include "engine/base/system.h"
#include "server/codec/image.h"
#include "server/monitor/log.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A CHOICE is one of the words in its placeholder. Only SECONDS may have a fraction. */
typedef enum { SWITCH, STRING, CHOICE, INTEGER, MEBIBYTES, REAL, SECONDS } FlagType;

typedef struct {
    const char *name, *placeholder;
    FlagType type;
    size_t offset;
    double least, greatest;
    const char *help;
    const char *heading; /* in --help, before this flag */
} Flag;

#define AT(member) offsetof(Options, member)

// clang-format off
static const Flag FLAGS[] = {
    {"host", "ADDRESS", STRING, AT(http.host), 0, 0, "address to listen on", "Serving"},
    {"port", "N", INTEGER, AT(http.port), 0, 65535, "port to listen on; 0 picks a free one"},
    {"models", "DIR", STRING, AT(models), 0, 0, "folder of stored models"},
    {"model", "MODEL", STRING, AT(model), 0, 0, "for run: the model that the request is for, by name or folder"},
    {"device", "NAME", STRING, AT(engine.device), 0, 0, "auto, gl (every GPU, else Mesa's software one), gl:N or cpu"},
    {"compile", "auto|wait|never", CHOICE, AT(engine.compile), 0, 0, "interpret until kernels are compiled, wait for them, or only interpret"},
    {"specialise-after", "SECONDS", SECONDS, AT(engine.specialise_after), 0, 1e9, "run time per kernel after which a shape gets kernels of its own"},
    {"workers", "N", INTEGER, AT(engine.workers), 0, 256, "device workers; 0 picks a number for the device"},
    {"list-devices", "", SWITCH, AT(list_devices), 0, 0, "print the devices and exit"},
    {"minimum-limits", "", SWITCH, AT(engine.minimum_limits), 0, 0, "use only what GLES 3.1 guarantees, for testing"},
    {"drain-delay", "SECONDS", SECONDS, AT(http.drain_delay), 0, 3600, "go on serving after SIGTERM, with /readyz at 503 (5, or 0 on loopback)"},
    {"log-format", "text|json", CHOICE, AT(log_format), 0, 0, "form of the lines on standard error"},
    {"log-level", "info|warning|error", CHOICE, AT(log_level), 0, 0, "least that is logged; a refused request is a warning"},
    {"access-log", "FILE", STRING, AT(http.access_log), 0, 0, "add a line for each request to this file; - is standard output"},

    {"api-key", "KEY", STRING, AT(http.api_key), 0, 0, "bearer key; off loopback one is made up if none is set", "Access"},
    {"api-key-file", "FILE", STRING, AT(http.api_key_file), 0, 0, "file that holds the key; SIGHUP reads it again"},
    {"predict-key", "KEY", STRING, AT(http.predict_key), 0, 0, "second key, which reaches only models' declared inputs and outputs"},
    {"predict-key-file", "FILE", STRING, AT(http.predict_key_file), 0, 0, "file that holds that key; SIGHUP reads it again"},
    {"predict-explain", "", SWITCH, AT(http.predict_explain), 0, 0, "let that key call :explain too"},
    {"no-auth", "", SWITCH, AT(http.no_auth), 0, 0, "ask for no key, for use behind a gateway"},
    {"allow-host", "NAMES", STRING, AT(http.allow_host), 0, 0, "further host names to answer to on loopback, with commas"},
    {"cors-origin", "ORIGINS", STRING, AT(http.cors_origin), 0, 0, "origins whose web pages may call, with commas, or *"},
    {"tls-cert", "FILE", STRING, AT(http.tls_cert), 0, 0, "speak HTTPS, with this certificate chain in PEM; SIGHUP reads it again"},
    {"tls-key", "FILE", STRING, AT(http.tls_key), 0, 0, "the certificate's private key in PEM"},
    {"read-only", "", SWITCH, AT(http.read_only), 0, 0, "refuse to store, delete, load or unload models"},

    {"max-body", "MIB", MEBIBYTES, AT(http.max_body), 1, 1024, "largest request body, also after inflation", "Limits on a request"},
    {"max-depth", "N", INTEGER, AT(max_depth), 8, SCANNER_GREATEST_DEPTH, "nesting of its JSON"},
    {"max-pixels", "N", REAL, AT(max_pixels), 1, 1e12, "pixels of all its images"},
    {"max-nodes", "N", INTEGER, AT(engine.max_nodes), 1, 1e8, "primitives, derivatives included"},
    {"max-tensor", "MIB", MEBIBYTES, AT(engine.max_tensor), 1, 4096, "one tensor on the device"},
    {"max-memory", "MIB", MEBIBYTES, AT(engine.max_memory), 1, 1 << 20, "all its memory on the device"},
    {"max-result", "MIB", MEBIBYTES, AT(engine.max_result), 1, 1 << 20, "tensors in its reply, before encoding"},
    {"max-flops", "N", REAL, AT(engine.max_flops), 1, 1e30, "estimated operations"},
    {"max-steps", "N", INTEGER, AT(engine.max_steps), 1, 1e9, "steps of each of its loops"},
    {"max-kernels", "N", INTEGER, AT(engine.max_kernels), 1, 1e6, "distinct kernels to compile for it"},
    {"max-compile-time", "SECONDS", SECONDS, AT(engine.max_compile_time), 1e-6, 1e9, "to plan it, and again to compile its kernels"},
    {"timeout", "SECONDS", SECONDS, AT(engine.timeout), 1e-3, 1e9, "from its arrival to its last kernel"},
    {"transfer-timeout", "SECONDS", SECONDS, AT(http.transfer_timeout), 0.1, 1e9, "to receive its body, and again to send its reply"},

    {"max-host-memory", "MIB", MEBIBYTES, AT(max_host_memory), 0, 1 << 30, "for requests, models and caches; 0 takes 5/8 of what there is", "Limits on the server (those with a * default to less where --max-host-memory is small)"},
    {"max-bodies", "MIB", MEBIBYTES, AT(http.max_bodies), 1, 1 << 20, "all request bodies together *"},
    {"max-connections", "N", INTEGER, AT(http.max_connections), 1, 1e6, "open connections *"},
    {"idle-timeout", "SECONDS", SECONDS, AT(http.idle_timeout), 0.1, 1e9, "for a connection to send its next request's headers"},
    {"max-queue", "N", INTEGER, AT(engine.max_queue.length), 1, 1e6, "requests that wait in a queue"},
    {"max-wait", "SECONDS", SECONDS, AT(engine.max_queue.wait), 1e-3, 1e9, "estimated wait in a queue"},
    {"max-models", "N", INTEGER, AT(http.max_models), 1, 1e6, "versions of stored models"},
    {"max-model-memory", "MIB", MEBIBYTES, AT(max_model_memory), 1, 1 << 30, "all loaded models together *"},
    {"plan-cache", "MIB", MEBIBYTES, AT(engine.plan_cache), 1, 1 << 20, "cached plans *"},
    {"weight-cache", "MIB", MEBIBYTES, AT(engine.weight_cache), 1, 1 << 30, "weights kept on each device *"},
    {"shader-cache", "N", INTEGER, AT(engine.shader_cache), 0, 1e6, "shaders kept by each GL context; 0 picks up to 512"},
    {"kernel-cache", "N", INTEGER, AT(engine.kernel_cache), 1, 1e4, "native kernels kept in memory"},
    {"disk-cache", "N", INTEGER, AT(engine.disk_cache), 1, 1e7, "native kernels kept on disk"},
};
// clang-format on

static Options defaults(void)
{
    return (Options){.http.host = "127.0.0.1",
                     .http.port = 8080,
                     .models = "models",
                     .http.drain_delay = -1,
                     .http.max_body = 256 << 20,
                     .http.max_bodies = (int64_t)4 << 30,
                     .max_model_memory = (int64_t)16 << 30,
                     .max_depth = SCANNER_DEFAULT_DEPTH,
                     .max_pixels = IMAGE_DEFAULT_PIXELS,
                     .http.max_connections = 4096,
                     .http.max_models = 1000,
                     .http.transfer_timeout = 120,
                     .http.idle_timeout = 60,
                     .engine = engine_defaults()};
}

/* Connections, at up to 200 KB each, are not counted in the budget, and must fit in what it leaves.
 */
static Options defaults_within(int64_t budget)
{
    Options options = defaults();
    EngineConfig *engine = &options.engine;
    int64_t mebibytes = budget >> 20;
    options.http.max_bodies = MIN(options.http.max_bodies, budget / 2);
    options.max_model_memory = MIN(options.max_model_memory, budget / 5 * 2);
    options.http.max_connections = (int)MIN(options.http.max_connections, MAX(mebibytes, 64));
    engine->weight_cache = MIN(engine->weight_cache, budget / 5 * 2);
    engine->plan_cache = MIN(engine->plan_cache, budget / 16);
    return options;
}

static void print_default(const Flag *flag, const void *value)
{
    if (flag->type == STRING && *(const char *const *)value)
        printf(" (%s)", *(const char *const *)value);
    if (flag->type == CHOICE)
        printf(" (%.*s)", (int)strcspn(flag->placeholder, "|"), flag->placeholder);
    if (flag->type < INTEGER)
        return;
    double number = flag->type == INTEGER     ? *(const int *)value
                    : flag->type == MEBIBYTES ? (double)(*(const int64_t *)value >> 20)
                                              : *(const double *)value;
    if (number >= 0)
        printf(" (%.10g)", number);
}

static _Noreturn void print_help(void)
{
    Options options = defaults();
    puts("Usage: gradserve [FLAG]...              serve\n"
         "       gradserve run FILE [FLAG]...     answer one request; - is standard input\n"
         "       gradserve inspect MODEL          describe a model, by its name or its folder\n"
         "Serves tensor graphs and their derivatives over HTTP, computed on GPUs.");
    for (const Flag *flag = FLAGS; flag < FLAGS + COUNT_OF(FLAGS); flag++) {
        if (flag->heading)
            printf("\n%s:\n", flag->heading);
        printf("  --%s %-*s  %s", flag->name, MAX(23 - (int)strlen(flag->name), 0),
               flag->placeholder, flag->help);
        print_default(flag, (const char *)&options + flag->offset);
        putchar('\n');
    }
    puts("\n  --help, --version\n\n"
         "Each flag is also an environment variable: --api-key is GRADSERVE_API_KEY.");
    exit(0);
}

static _Noreturn void refuse(const char *source, const char *problem, const char *value)
{
    /* What follows '=' could be a key. */
    log_line(LOG_ERROR, "%.*s %s%s (see --help)", (int)strcspn(source, "="), source, problem,
             value);
    exit(2);
}

static bool read_switch(const char *source, const char *text)
{
    static const char *const words[] = {"0", "1", "false", "true", "no", "yes", "off", "on"};
    for (int i = 0; i < COUNT_OF(words); i++)
        if (!strcasecmp(text, words[i]))
            return i % 2;
    refuse(source, "must be true or false, not ", text);
}

static int read_choice(const Flag *flag, const char *source, const char *text)
{
    const char *word = flag->placeholder;
    for (int index = 0; *word; index++) {
        size_t length = strcspn(word, "|");
        if (length == strlen(text) && !strncasecmp(word, text, length))
            return index;
        word += length + (word[length] == '|');
    }
    refuse(source, "must be one of ", flag->placeholder);
}

static void set(Options *options, const Flag *flag, const char *source, const char *text)
{
    void *value = (char *)options + flag->offset;
    if (flag->type == SWITCH) {
        *(bool *)value = read_switch(source, text);
        return;
    }
    if (flag->type == STRING) {
        *(const char **)value = text;
        return;
    }
    if (flag->type == CHOICE) {
        *(int *)value = read_choice(flag, source, text);
        return;
    }
    bool whole = flag->type != SECONDS;
    char *end, problem[80];
    double number = strtod(text, &end);
    if (end == text || end[strspn(end, " \r")] ||
        !(number >= flag->least && number <= flag->greatest) ||
        (whole && number != floor(number))) {
        snprintf(problem, sizeof problem, "must be a %snumber from %.10g to %.10g, not ",
                 whole ? "whole " : "", flag->least, flag->greatest);
        refuse(source, problem, text);
    }
    if (flag->type == INTEGER)
        *(int *)value = (int)number;
    else if (flag->type == MEBIBYTES)
        *(int64_t *)value = (int64_t)number << 20;
    else
        *(double *)value = number;
}

static void read_environment(Options *options)
{
    for (const Flag *flag = FLAGS; flag < FLAGS + COUNT_OF(FLAGS); flag++) {
        char variable[64];
        snprintf(variable, sizeof variable, "GRADSERVE_%s", flag->name);
        for (char *c = variable; *c; c++)
            *c = (char)(*c == '-' ? '_' : toupper(*c));
        const char *text = getenv(variable);
        if (text && *text)
            set(options, flag, variable, text);
    }
}

static const Flag *find_flag(const char *argument)
{
    const char *name = argument + strspn(argument, "-");
    size_t length = strcspn(name, "=");
    Suggestion suggestion = {.typed = name};
    for (const Flag *flag = FLAGS; flag < FLAGS + COUNT_OF(FLAGS); flag++) {
        if (name == argument + 2 && strlen(flag->name) == length &&
            !strncmp(name, flag->name, length))
            return flag;
        suggestion_offer(&suggestion, flag->name);
    }
    refuse(argument, suggestion.nearest ? "is not a flag; the nearest is --" : "is not a flag",
           suggestion.nearest ? suggestion.nearest : "");
}

static const char *const COMMANDS[] = {[COMMAND_RUN] = "run", [COMMAND_INSPECT] = "inspect"};

/* An argument that is not a flag: first the command, then its subject. */
static void read_word(Options *options, const char *word)
{
    if (options->subject)
        refuse(word, "is one argument too many", "");
    if (options->command) {
        options->subject = word;
        return;
    }
    for (Command command = COMMAND_RUN; command <= COMMAND_INSPECT; command++)
        if (!strcmp(word, COMMANDS[command]))
            options->command = command;
    if (!options->command)
        refuse(word, "is not a flag, nor the command run or inspect", "");
}

static Options read_over(Options options, int argc, char **argv)
{
    read_environment(&options);
    for (int i = 1; i < argc; i++) {
        const char *source = argv[i], *equals = strchr(source, '=');
        if (*source != '-' || !source[1]) {
            read_word(&options, source);
            continue;
        }
        const Flag *flag = find_flag(source);
        const char *text = equals ? equals + 1 : flag->type == SWITCH ? "true" : argv[++i];
        if (!text || !*text)
            refuse(source, "needs a value", "");
        set(&options, flag, source, text);
    }
    return options;
}

static void check_together(const Options *options)
{
    if (options->command && !options->subject)
        refuse(COMMANDS[options->command], "needs ",
               options->command == COMMAND_RUN ? "a FILE" : "a MODEL");
    if (options->http.api_key && options->http.api_key_file)
        refuse("--api-key and --api-key-file", "are both set, perhaps by their variables", "");
    bool predicting = options->http.predict_key || options->http.predict_key_file;
    if (options->http.predict_key && options->http.predict_key_file)
        refuse("--predict-key and --predict-key-file", "are both set, perhaps by their variables",
               "");
    if (predicting && options->http.no_auth)
        refuse("--no-auth", "would let the predicting key's holders do everything", "");
    if (options->http.predict_explain && !predicting)
        refuse("--predict-explain", "needs --predict-key or --predict-key-file", "");
    if (!options->http.tls_cert != !options->http.tls_key)
        refuse("--tls-cert and --tls-key", "need each other", "");
}

Options options_read(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        if (!strcmp(argv[i], "--help") || !strcmp(argv[i], "-h"))
            print_help();
        if (!strcmp(argv[i], "--version")) {
            puts("gradserve " GRADSERVE_VERSION);
            exit(0);
        }
    }
    /* The other defaults follow from this flag. */
    int64_t budget = read_over(defaults(), argc, argv).max_host_memory;
    budget = budget ? budget : (int64_t)(system_memory() / 8 * 5);
    Options options = read_over(defaults_within(budget), argc, argv);
    options.max_host_memory = budget;
    check_together(&options);
    return options;
}

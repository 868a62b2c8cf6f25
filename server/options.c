#include "server/options.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef enum { SWITCH, STRING, INTEGER, MEBIBYTES, REAL } FlagType;

typedef struct {
    const char *name, *placeholder;
    FlagType type;
    size_t offset;
    double least, greatest;
    const char *help;
} Flag;

#define AT(member) offsetof(Options, member)

// clang-format off
static const Flag FLAGS[] = {
    {"host", "ADDRESS", STRING, AT(host), 0, 0, "address to listen on"},
    {"port", "N", INTEGER, AT(port), 0, 65535, "port to listen on; 0 picks a free one"},
    {"models", "DIR", STRING, AT(models), 0, 0, "folder of stored models"},
    {"model", "MODEL", STRING, AT(model), 0, 0, "for run: the model that the request is for, by name or folder"},
    {"device", "NAME", STRING, AT(engine.device), 0, 0, "auto, gl (every GPU, else Mesa's software one), gl:N or cpu"},
    {"workers", "N", INTEGER, AT(engine.workers), 0, 256, "device workers; 0 picks a number for the device"},
    {"list-devices", "", SWITCH, AT(list_devices), 0, 0, "print the devices and exit"},
    {"api-key", "KEY", STRING, AT(api_key), 0, 0, "bearer key; off loopback one is made up if none is set"},
    {"no-auth", "", SWITCH, AT(no_auth), 0, 0, "ask for no key, for use behind a gateway"},
    {"allow-host", "NAMES", STRING, AT(allow_host), 0, 0, "further host names to answer to on loopback, with commas"},
    {"max-body", "MIB", MEBIBYTES, AT(max_body), 1, 1024, "largest request body"},
    {"max-memory", "MIB", MEBIBYTES, AT(engine.max_memory), 1, 1 << 20, "device memory for one request"},
    {"max-result", "MIB", MEBIBYTES, AT(engine.max_result), 1, 1 << 20, "tensors in one reply, before encoding"},
    {"max-nodes", "N", INTEGER, AT(engine.max_nodes), 1, 1e8, "primitives in one request, derivatives included"},
    {"max-flops", "N", REAL, AT(engine.max_flops), 1, 1e30, "estimated operations in one request"},
    {"max-steps", "N", INTEGER, AT(engine.max_steps), 1, 1e9, "steps of one loop"},
    {"timeout", "SECONDS", REAL, AT(engine.timeout), 1, 1e9, "deadline for one request"},
    {"minimum-limits", "", SWITCH, AT(engine.minimum_limits), 0, 0, "use only what GLES 3.1 guarantees, for testing"},
};
// clang-format on

static Options defaults(void)
{
    return (Options){.host = "127.0.0.1",
                     .port = 8080,
                     .models = "models",
                     .max_body = 256 << 20,
                     .engine = engine_defaults()};
}

static _Noreturn void print_help(void)
{
    Options options = defaults();
    puts("Usage: gradserve [FLAG]...              serve\n"
         "       gradserve run FILE [FLAG]...     answer one request; - is standard input\n"
         "       gradserve inspect MODEL          describe a model, by its name or its folder\n"
         "Serves tensor graphs and their derivatives over HTTP, computed on GPUs.\n");
    for (const Flag *flag = FLAGS; flag < FLAGS + COUNT_OF(FLAGS); flag++) {
        const void *value = (const char *)&options + flag->offset;
        printf("  --%s %-*s%s", flag->name, 19 - (int)strlen(flag->name), flag->placeholder,
               flag->help);
        if (flag->type == STRING && *(const char *const *)value)
            printf(" (%s)", *(const char *const *)value);
        else if (flag->type >= INTEGER)
            printf(" (%g)", flag->type == INTEGER ? *(const int *)value
                            : flag->type == REAL  ? *(const double *)value
                                                  : (double)(*(const int64_t *)value >> 20));
        putchar('\n');
    }
    puts("  --help, --version\n\n"
         "Each flag is also an environment variable: --api-key is GRADSERVE_API_KEY.");
    exit(0);
}

static _Noreturn void refuse(const char *source, const char *problem, const char *value)
{
    fprintf(stderr, "gradserve: %s %s%s (see --help)\n", source, problem, value);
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
    char *end, problem[80];
    double number = strtod(text, &end);
    if (end == text || end[strspn(end, " \r")] ||
        !(number >= flag->least && number <= flag->greatest) || number != floor(number)) {
        snprintf(problem, sizeof problem, "must be a whole number from %.10g to %.10g, not ",
                 flag->least, flag->greatest);
        refuse(source, problem, text);
    }
    if (flag->type == INTEGER)
        *(int *)value = (int)number;
    else if (flag->type == REAL)
        *(double *)value = number;
    else
        *(int64_t *)value = (int64_t)number << 20;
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

Options options_read(int argc, char **argv)
{
    Options options = defaults();
    for (int i = 1; i < argc; i++) {
        if (!strcmp(argv[i], "--help") || !strcmp(argv[i], "-h"))
            print_help();
        if (!strcmp(argv[i], "--version")) {
            puts("gradserve " GRADSERVE_VERSION);
            exit(0);
        }
    }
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
    if (options.command && !options.subject)
        refuse(COMMANDS[options.command], "needs ",
               options.command == COMMAND_RUN ? "a FILE" : "a MODEL");
    return options;
}

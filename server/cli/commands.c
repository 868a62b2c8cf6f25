/* What the commands share: their standard streams, their failures, and finding a model. */
#include "server/cli/commands.h"
#include "engine/base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    Console *console;
    void (*work)(Console *console);
} Performance;

static void perform(void *argument)
{
    const Performance *performance = argument;
    Console *console = performance->console;
    /* The next file to be opened would take a closed stream's place, and get its text. */
    require(console, fcntl(STDOUT_FILENO, F_GETFD) >= 0, ERR_STORAGE, "standard output is closed");
    if (fcntl(STDERR_FILENO, F_GETFD) < 0)
        dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
    performance->work(console);

    const Text *text = &console->output;
    if (text->length && (fwrite(text->bytes, text->length, 1, stdout) != 1 || fclose(stdout))) {
        require(console, errno == EPIPE, ERR_STORAGE, "cannot write to standard output: %s",
                strerror(errno));
        console->status = 1; /* the reader has seen enough, and needs no message */
    }
}

int command_perform(const Options *options, void (*work)(Console *console))
{
    signal(SIGPIPE, SIG_IGN);
    Scope scope = {0};
    Console console = {&scope, options, {.scope = &scope}};
    if (!scope_try(&scope, perform, &(Performance){&console, work})) {
        fprintf(stderr, "gradserve: %s\n", scope.error.message);
        console.status = 1;
    }
    scope_free(&scope);
    return console.status;
}

static ModelFolders versions_at(Console *console, const char *given)
{
    Scope *scope = console->scope;
    ModelFolders found = {0};
    struct stat status;
    if (stat(given, &status))
        return found;
    const char *slash = strrchr(given, '/'), *file = slash ? slash + 1 : given, *folder = given;
    char path[PATH_MAX];
    if (!strcmp(file, "model.json") || !strcmp(file, STORED_MODEL_FILE) ||
        (!strcmp(file, "model.onnx") && S_ISREG(status.st_mode))) {
        folder = files_parent(scope, given);
    } else if (S_ISDIR(status.st_mode) && realpath(given, path)) {
        char *name = strrchr(path, '/');
        *name = '\0';
        found = folder_versions(scope, path, name + 1);
    }
    if (!found.count && model_find(scope, folder) != FOUND_NOTHING)
        PUSH(scope, found, (ModelFolder){1, folder});
    require(console, found.count, ERR_NOT_FOUND,
            "%.200s is no ONNX file, and no folder with a model", given);
    return found;
}

ModelFolders command_find_model(Console *console, const char *given)
{
    Scope *scope = console->scope;
    const char *root = console->options->models;
    ModelFolders found = folder_versions(scope, root, given);
    if (!found.count)
        found = versions_at(console, given);
    if (!found.count) {
        NameList names = folder_names(scope, root);
        Suggestion suggestion = {.typed = given};
        for (int i = 0; i < names.count; i++)
            if (strcmp(names.at[i], given) != 0)
                suggestion_offer(&suggestion, names.at[i]);
        fail(console, ERR_NOT_FOUND, "\"%.100s\" is neither a model in %.100s nor a path%s", given,
             root, suggestion_text(scope, &suggestion));
    }
    return found;
}

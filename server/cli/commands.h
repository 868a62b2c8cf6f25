/* `gradserve run` and `gradserve inspect`, which need no server. */
#pragma once

#include "server/cli/options.h"
#include "server/store/folder.h"

/* Each returns the exit status. */
int command_run(const Options *options);
int command_inspect(const Options *options);

/* For those two. */

typedef struct {
    Scope *scope; /* a failure becomes one line on standard error, and status 1 */
    const Options *options;
    Text output; /* goes to standard output once the work is done */
    int status;
} Console;

int command_perform(const Options *options, void (*work)(Console *console));
/* The versions of a model, the highest first, by its name under --models or else by the path of its
 * folder or its file. There is at least one. */
ModelFolders command_find_model(Console *console, const char *given);

#include "server/commands.h"

#include <stdio.h>

int command_run(const Options *options)
{
    fprintf(stderr, "gradserve: this build cannot run %s\n", options->subject);
    return 1;
}

int command_inspect(const Options *options)
{
    fprintf(stderr, "gradserve: this build cannot inspect %s\n", options->subject);
    return 1;
}

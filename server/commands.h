/* `gradserve run` and `gradserve inspect`, which need no server. */
#pragma once

#include "server/options.h"

/* Each returns the exit status. */
int command_run(const Options *options);
int command_inspect(const Options *options);

/* The real binary, as a child process. */
#pragma once

#include <sys/types.h>

/* A path beside the tests, where the server is built with the same flags. */
char *build_path(const char *name);

/* Both take flags, and NAME=VALUE for the environment, with spaces between. */

/* Runs it to its end. Returns its exit status and sets what it printed. */
int run_binary(const char *arguments, const char **printed);
/* Starts a server with one worker on a free port of loopback, and returns once it listens. When the
 * test ends it is stopped, and must exit with 0: so a crash or a leak fails any test. It has no
 * models unless --models names some. A second call stops the first server. */
void start_server(const char *arguments);

/* What it printed before it listened. */
const char *server_log(void);
int server_port(void);
/* Sends SIGTERM, and returns once the server says that it is stopping. */
void begin_stopping(void);

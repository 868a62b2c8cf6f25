/* The real binary, as a child process. */
#pragma once

#include "tests/faults/faults.h"

#include <sys/types.h>

/* A path beside the tests, where the server is built with the same flags. */
char *build_path(const char *name);

/* Both take flags, and NAME=VALUE for the environment, with spaces between. */

/* Runs it to its end. Returns its exit status and sets what it printed. */
int run_binary(const char *arguments, const char **printed);
/* Starts a server with one worker on a free port of loopback, and returns once it listens. When the
 * test ends it is stopped, and must exit with 0: so a crash or a leak fails any test. It has no
 * models unless --models names some. A second call stops the first server. Its queue allows long
 * waits, so that a slow machine fails no test. */
void start_server(const char *arguments);
/* The same with the binary whose faults a test can switch on. */
Faults *start_faulty_server(const char *arguments, bool discrete);

/* Reads on in its log, and returns the next line that holds the text. */
const char *await_log(const char *text);
/* Its log as far as that has been read: at first, until it listened. */
const char *server_log(void);
int server_port(void);
/* Sends SIGTERM, and returns once the server says that it is stopping. */
void begin_stopping(void);
/* Waits for it to exit, which must be with 0. */
void await_stop(void);
pid_t server_pid(void);

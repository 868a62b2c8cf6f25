#include "tests/server/process.h"

#include "tests/support/test.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static struct {
    pid_t pid;
    FILE *output;
    char log[1 << 14];
    int port;
} child;

char *build_path(const char *name)
{
    char self[PATH_MAX] = "";
    ck_assert_int_gt(readlink("/proc/self/exe", self, sizeof self - 1), 0);
    return FORMAT("%.*s/%s", (int)(strrchr(self, '/') - self), self, name);
}

static void spawn(const char *arguments)
{
    LIST(char *) flags = {0}, variables = {0};
    PUSH(test_scope, flags, build_path("gradserve"));
    for (char *rest = FORMAT("%s", arguments), *word; (word = strtok_r(rest, " ", &rest));) {
        if (!strncmp(word, "GRADSERVE_", 10))
            PUSH(test_scope, variables, word);
        else
            PUSH(test_scope, flags, word);
    }
    for (char **variable = environ; *variable; variable++)
        if (strncmp(*variable, "GRADSERVE_", 10) != 0)
            PUSH(test_scope, variables, *variable);
    PUSH(test_scope, flags, NULL);
    PUSH(test_scope, variables, NULL);

    int ends[2];
    ck_assert_int_eq(pipe2(ends, O_CLOEXEC), 0);
    child.pid = fork();
    if (child.pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL); /* a test that fails leaves no server behind */
        dup2(ends[1], STDOUT_FILENO);
        dup2(ends[1], STDERR_FILENO);
        execve(flags.at[0], flags.at, variables.at);
        _exit(127);
    }
    ck_assert_int_gt(child.pid, 0);
    close(ends[1]);
    child.output = fdopen(ends[0], "r");
    child.log[0] = '\0';
}

/* Returns the end of the text in the log, or NULL if the child's output ended first. */
static const char *read_until(const char *text)
{
    for (char line[1000]; fgets(line, sizeof line, child.output);) {
        size_t length = strlen(child.log);
        snprintf(child.log + length, sizeof child.log - length, "%s", line);
        const char *found = text ? strstr(child.log, text) : NULL;
        if (found)
            return found + strlen(text);
    }
    return NULL;
}

static int await_exit(void)
{
    int status = 0;
    read_until(NULL);
    fclose(child.output);
    ck_assert_int_eq(waitpid(child.pid, &status, 0), child.pid);
    child.pid = 0;
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

int run_binary(const char *arguments, const char **printed)
{
    spawn(arguments);
    *printed = child.log;
    return await_exit();
}

static void stop_server(void *unused)
{
    (void)unused;
    if (!child.pid)
        return;
    kill(child.pid, SIGTERM);
    int status = await_exit();
    EXPECT(status == 0, "the server exited with %d:\n%s", status, child.log);
}

void start_server(const char *arguments)
{
    stop_server(NULL);
    spawn(FORMAT("--port 0 --models /dev/null GRADSERVE_WORKERS=1 GRADSERVE_DEVICE=gl %s",
                 arguments));
    const char *port = read_until("listening on http://127.0.0.1:");
    ck_assert_msg(port, "the server did not start: %.2000s", child.log);
    child.port = (int)strtol(port, NULL, 10);
    scope_defer(test_scope, stop_server, NULL);
}

const char *server_log(void)
{
    return child.log;
}

int server_port(void)
{
    return child.port;
}

void begin_stopping(void)
{
    kill(child.pid, SIGTERM);
    ck_assert_ptr_nonnull(read_until("stopping"));
}

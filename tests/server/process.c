#include "tests/server/process.h"

#include "tests/support/test.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static struct {
    pid_t pid;
    FILE *output;
    char log[1 << 15];
    int port;
} child;

char *build_path(const char *name)
{
    char self[PATH_MAX] = "";
    ck_assert_int_gt(readlink("/proc/self/exe", self, sizeof self - 1), 0);
    return FORMAT("%.*s/%s", (int)(strrchr(self, '/') - self), self, name);
}

static void spawn(const char *binary, const char *arguments)
{
    LIST(char *) flags = {0}, variables = {0};
    PUSH(test_scope, flags, build_path(binary));
    for (char *rest = FORMAT("%s", arguments), *word; (word = strtok_r(rest, " ", &rest));) {
        if (!strncmp(word, "GRADSERVE_", 10))
            PUSH(test_scope, variables, word);
        else
            PUSH(test_scope, flags, word);
    }
    for (char **variable = environ; *variable; variable++)
        if (strncmp(*variable, "GRADSERVE_", 10) != 0)
            PUSH(test_scope, variables, *variable);
    /* So that the interpreter stands in for no device unless a test asks for that. */
    PUSH(test_scope, variables, "GRADSERVE_COMPILE=wait");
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

/* Returns the next line that holds the text, or NULL if the child's output ended first. A long log
 * loses its start. */
static const char *read_until(const char *text)
{
    static char line[8200];
    while (fgets(line, sizeof line, child.output)) {
        size_t length = strlen(child.log);
        if (length + strlen(line) >= sizeof child.log) {
            memmove(child.log, child.log + length / 2, length - length / 2 + 1);
            length -= length / 2;
        }
        snprintf(child.log + length, sizeof child.log - length, "%s", line);
        if (text && strstr(line, text))
            return line;
    }
    return NULL;
}

const char *await_log(const char *text)
{
    const char *line = read_until(text);
    ck_assert_msg(line, "the server ended without logging \"%s\": %.2000s", text, child.log);
    return FORMAT("%s", line);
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
    spawn("gradserve", arguments);
    *printed = child.log;
    return await_exit();
}

void await_stop(void)
{
    int status = await_exit();
    size_t length = strlen(child.log);
    EXPECT(status == 0, "the server exited with %d:\n%s", status,
           child.log + length - MIN(length, 3900));
}

static void stop_server(void *unused)
{
    (void)unused;
    if (!child.pid)
        return;
    kill(child.pid, SIGTERM);
    await_stop();
}

static void start_binary(const char *binary, const char *arguments)
{
    stop_server(NULL);
    spawn(binary, FORMAT("--port 0 --models /dev/null GRADSERVE_WORKERS=1 GRADSERVE_DEVICE=gl "
                         "GRADSERVE_MAX_WAIT=1000 %s",
                         arguments));
    const char *host = "//127.0.0.1:", *url = strstr(await_log("listening on http"), host);
    ck_assert_ptr_nonnull(url);
    child.port = (int)strtol(url + strlen(host), NULL, 10);
    scope_defer(test_scope, stop_server, NULL);
}

void start_server(const char *arguments)
{
    start_binary("gradserve", arguments);
}

Faults *start_faulty_server(const char *arguments, bool discrete)
{
    int fd = memfd_create("faults", 0);
    ck_assert_int_eq(ftruncate(fd, sizeof(Faults)), 0);
    Faults *shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    ck_assert_ptr_ne(shared, MAP_FAILED);
    shared->discrete = discrete;
    setenv("FAULTS_FILE", FORMAT("/proc/self/fd/%d", fd), 1);
    start_binary("gradserve-faulty", arguments);
    close(fd);
    return shared;
}

pid_t server_pid(void)
{
    return child.pid;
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
    await_log("gradserve: stopping");
}

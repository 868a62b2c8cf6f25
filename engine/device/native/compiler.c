#include "engine/device/native/compiler.h"

#include "engine/base/system.h"
#include "engine/base/table.h"
#include "engine/base/text.h"

#include <dlfcn.h>
#include <errno.h>
#include <math.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xxhash.h>

enum {
    SECONDS_OF_GRACE = 2,
    MOST_PROCESSES = 64,
    POLL_MICROSECONDS = 500,
};

/* -O2 with these two vectorises as -O3 does, in two thirds of the time. Without -fno-math-errno a
 * square root keeps its loop scalar. */
#define FLAGS                                                                                      \
    "-O2", "-ftree-vectorize", "-fno-math-errno", "-fno-trapping-math", "-ffp-contract=fast",      \
        "-fno-stack-protector", "-fno-asynchronous-unwind-tables", "-w", "-pipe", "-fPIC",         \
        "-shared", "-nostdlib", "-s", HOST_FLAGS
#ifdef __x86_64__
#define HOST_FLAGS "-march=native", "-mprefer-vector-width=512"
#else
#define HOST_FLAGS "-mcpu=native"
#endif

typedef struct {
    pid_t pid;
    int index;
    const char *draft, *path;
    double deadline;
} Process;

typedef struct {
    const char *const *sources;
    int count;
    void **libraries;
    char *const *environment;
    LIST(Process) waiting;
    int messages;       /* a file in memory, with all that the compilers print */
    int problem;        /* the errno of a failure of our own */
    const char *folder; /* of the latest attempt; NULL if there has been none */
} Build;

/* The compiler's own temporary files go to our folder, which may be the only one it can write. Its
 * messages are in English, as ours are. */
static char *const *environment_for(Scope *scope, const char *folder)
{
    LIST(char *) variables = {0};
    PUSH(scope, variables, scope_printf(scope, "TMPDIR=%s", folder));
    PUSH(scope, variables, "LC_ALL=C");
    for (char **variable = environ; *variable; variable++)
        if (strncmp(*variable, "TMPDIR=", strlen("TMPDIR=")) != 0 &&
            strncmp(*variable, "LC_ALL=", strlen("LC_ALL=")) != 0)
            PUSH(scope, variables, *variable);
    PUSH(scope, variables, NULL);
    return variables.at;
}

/* The child gets `input` on its standard input, `output` for the other two, no other file of ours
 * and no blocked signals, and leads a group, so that all of it can be stopped. Returns 0 on
 * failure. */
static pid_t spawn(const char *const *arguments, char *const *environment, const char *input,
                   int output)
{
    int source = memfd_create("kernel.c", MFD_CLOEXEC);
    size_t length = strlen(input);
    pid_t pid = 0;
    if (source >= 0 && pwrite(source, input, length, 0) == (ssize_t)length) {
        posix_spawn_file_actions_t actions;
        posix_spawnattr_t attributes;
        sigset_t none;
        sigemptyset(&none);
        posix_spawn_file_actions_init(&actions);
        posix_spawn_file_actions_adddup2(&actions, source, STDIN_FILENO);
        posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
        posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
        posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
        posix_spawnattr_init(&attributes);
        posix_spawnattr_setsigmask(&attributes, &none);
        posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);
        errno = posix_spawnp(&pid, arguments[0], &actions, &attributes, (char *const *)arguments,
                             environment);
        pid = errno ? 0 : pid;
        posix_spawnattr_destroy(&attributes);
        posix_spawn_file_actions_destroy(&actions);
    }
    if (source >= 0)
        close(source);
    return pid;
}

/* Returns false while it is still running. A late compiler is stopped. */
static bool has_ended(const Process *process, int *status)
{
    bool late = system_seconds() > process->deadline;
    if (late)
        kill(-process->pid, SIGKILL);
    return waitpid(process->pid, status, late ? 0 : WNOHANG) != 0;
}

static const char *hash_text(Scope *scope, const char *text)
{
    XXH128_hash_t hash = XXH3_128bits(text, strlen(text));
    return scope_printf(scope, "%016llx%016llx", (unsigned long long)hash.high64,
                        (unsigned long long)hash.low64);
}

/* The macros that the compiler predefines name its version and every feature of this processor. */
static void identify(Compiler *compiler, Scope *scope)
{
    const char *arguments[] = {compiler->command, FLAGS, "-dM", "-E", "-x", "c", "-", NULL};
    enum { ROOM = 1 << 17 };
    char *macros = scope_alloc(scope, ROOM);
    int output = memfd_create("macros", MFD_CLOEXEC), status = -1;
    Process process = {.pid = output < 0 ? 0 : spawn(arguments, environ, "", output),
                       .deadline = system_seconds() + COMPILER_START_SECONDS};
    while (process.pid && !has_ended(&process, &status))
        usleep(POLL_MICROSECONDS);
    bool worked = status == 0 && pread(output, macros, ROOM - 1, 0) > 0;
    if (output >= 0)
        close(output);
    if (!worked)
        scope_fail(scope, ERR_DEVICE, "the C compiler \"%.80s\" does not run", compiler->command);
    const char *version = strstr(macros, "__VERSION__ \"");
    version = version ? strchr(version, '"') + 1 : "\"";
    snprintf(compiler->version, sizeof compiler->version, "%.20s %.*s", compiler->command,
             (int)strcspn(version, "\""), version);
    Text all = {.scope = scope};
    for (const char *const *argument = arguments; *argument; argument++)
        text_add(&all, *argument);
    text_add(&all, macros);
    snprintf(compiler->identity, sizeof compiler->identity, "%s",
             hash_text(scope, text_string(&all)));
}

void compiler_open(Compiler *compiler, Scope *scope, int most_files)
{
    const char *command = getenv("GRADSERVE_CC");
    *compiler =
        (Compiler){.cores = system_cores(), .command = command && *command ? command : "cc"};
    kernel_cache_init(&compiler->cache, most_files);
    identify(compiler, scope);
}

void compiler_close(Compiler *compiler)
{
    kernel_cache_close(&compiler->cache);
}

/* Returns false while it is still running. */
static bool collect(Build *build, const Process *process)
{
    int status = -1;
    if (!has_ended(process, &status))
        return false;
    void **library = &build->libraries[process->index];
    errno = 0;
    *library = status == 0 ? dlopen(process->draft, RTLD_NOW | RTLD_LOCAL) : NULL;
    build->problem = status == 0 && !*library ? errno : build->problem;
    if (!*library || !kernel_cache_put(process->draft, process->path))
        unlink(process->draft);
    return true;
}

/* Each caller may run one compiler, and more while there are fewer than cores in all. Those that
 * have started get a moment beyond the request's deadline, since their kernels serve the next.
 * Returns how many it started. Nothing may fail a scope meanwhile. */
static int run_compilers(const Compiler *compiler, Build *build, const Deadline *deadline)
{
    static atomic_int everywhere;
    Process *running[MOST_PROCESSES];
    int active = 0, started = 0;
    for (Error why;;) {
        double now = system_seconds();
        bool in_time = deadline_holds(deadline, now, &why),
             more = in_time && started < build->waiting.count;
        if (!more && active == 0)
            return started;
        if (more && (active == 0 || (active < MOST_PROCESSES && everywhere < compiler->cores))) {
            Process *process = running[active] = &build->waiting.at[started++];
            process->pid =
                spawn((const char *[]){compiler->command, FLAGS, "-x", "c", "-", "-o",
                                       process->draft, NULL},
                      build->environment, build->sources[process->index], build->messages);
            build->problem = process->pid ? build->problem : errno;
            active += process->pid != 0;
            everywhere += process->pid != 0;
            continue;
        }
        usleep(POLL_MICROSECONDS);
        for (int i = 0; i < active; i++) {
            if (!in_time)
                running[i]->deadline = MIN(running[i]->deadline, now + SECONDS_OF_GRACE);
            if (collect(build, running[i])) {
                running[i--] = running[--active];
                everywhere--;
            }
        }
    }
}

static _Noreturn void explain_failure(Scope *scope, const Build *build, const Deadline *deadline)
{
    Error error;
    if (!deadline_holds(deadline, system_seconds(), &error))
        scope_fail_with(scope, &error);
    if (system_is_short(build->problem) || build->problem == EAGAIN)
        scope_fail(scope, ERR_UNAVAILABLE, "cannot compile a kernel now: %s",
                   strerror(build->problem));
    if (!build->folder || kernel_cache_lacks_room(scope, build->folder))
        scope_fail(scope, ERR_STORAGE,
                   "cannot compile a kernel: the cache, $TMPDIR and /dev/shm are each full or "
                   "cannot be written");
    char messages[4096] = "";
    if (pread(build->messages, messages, sizeof messages - 1, 0) <= 0)
        snprintf(messages, sizeof messages, "%s",
                 build->problem ? strerror(build->problem) : "it gave no reason");
    const char *cause = strstr(messages, "error: ") ? strstr(messages, "error: ") : messages;
    scope_fail(scope, ERR_DEVICE, "the C compiler could not build a kernel that loads: %.*s",
               (int)strcspn(cause, "\n"), cause);
}

static void close_messages(void *build)
{
    close(((Build *)build)->messages);
}

/* Loads the missing kernels that the folder has, and lists the others as waiting. */
static void look_in(const Compiler *compiler, Scope *scope, Build *build, const char *folder)
{
    static atomic_uint drafts_made;
    build->waiting.count = 0;
    for (int i = 0; i < build->count; i++) {
        if (build->libraries[i])
            continue;
        const char *path = scope_printf(
            scope, "%s/%s.so", folder,
            hash_text(scope, scope_printf(scope, "%s%s", compiler->identity, build->sources[i])));
        build->libraries[i] = kernel_cache_get(path);
        /* Containers that share the folder may have equal pids, and forks have equal hashes. */
        if (!build->libraries[i])
            PUSH(scope, build->waiting,
                 (Process){0, i,
                           scope_printf(scope, "%s.%llx.%d.%u", path,
                                        (unsigned long long)hash_bytes("", 0), getpid(),
                                        drafts_made++),
                           path, INFINITY});
    }
}

static bool is_complete(const Build *build)
{
    for (int i = 0; i < build->count; i++)
        if (!build->libraries[i])
            return false;
    return true;
}

/* A folder can go or fill up while a compiler works in it, so what fails is tried in the next. */
int compiler_load(Compiler *compiler, Scope *scope, const char *const *sources, int count,
                  Deadline deadline, void **libraries)
{
    Build *build = NEW(scope, Build, 1);
    *build = (Build){sources, count, libraries, .messages = memfd_create("messages", MFD_CLOEXEC)};
    if (build->messages < 0)
        scope_fail(scope, ERR_UNAVAILABLE, "cannot compile a kernel now: %s", strerror(errno));
    scope_defer(scope, close_messages, build);
    deadline.compiling_since = system_seconds();
    int compiled = 0;
    for (int choice = 0; choice < KERNEL_FOLDERS && !is_complete(build); choice++) {
        const char *folder = kernel_cache_folder(&compiler->cache, scope, choice);
        if (!folder)
            continue;
        look_in(compiler, scope, build, folder);
        int problem = build->waiting.count ? kernel_cache_lacks_room(scope, folder) : 0;
        build->problem = system_is_short(problem) ? problem : build->problem;
        if (problem || !build->waiting.count)
            continue;
        build->folder = folder;
        build->environment = environment_for(scope, folder);
        int started = run_compilers(compiler, build, &deadline);
        kernel_cache_note_added(&compiler->cache, scope, folder, started);
        compiled = MAX(compiled, started);
    }
    if (!is_complete(build))
        explain_failure(scope, build, &deadline);
    return compiled;
}

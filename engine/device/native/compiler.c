#include "engine/device/native/compiler.h"

#include "engine/base/system.h"
#include "engine/base/table.h"
#include "engine/base/text.h"

#include <dlfcn.h>
#include <errno.h>
#include <sched.h>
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

enum { POLL_MICROSECONDS = 1000 };

/* -O2 with these two vectorises as -O3 does, in two thirds of the time. Without -fno-math-errno a
 * square root keeps its loop scalar. GCC's search for longer combinations of instructions takes
 * most of its time on masks in AVX-512, and finds next to nothing. */
#define FLAGS                                                                                      \
    "-O2", "-ftree-vectorize", "-fno-math-errno", "-fno-trapping-math", "-ffp-contract=fast",      \
        "-fno-stack-protector", "-fno-asynchronous-unwind-tables", "-w", "-pipe", "-fPIC",         \
        "--param=max-combine-insns=2", "-shared", "-nostdlib", "-s", HOST_FLAGS
#ifdef __x86_64__
#define HOST_FLAGS "-march=native", "-mprefer-vector-width=512"
#else
#define HOST_FLAGS "-mcpu=native"
#endif

typedef struct {
    const Order *order;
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

/* Returns its status. A late compiler is stopped. */
static int await_end(pid_t pid, const Deadline *deadline)
{
    int status = -1;
    for (Error why; pid && !waitpid(pid, &status, WNOHANG); usleep(POLL_MICROSECONDS))
        if (!deadline_holds(deadline, system_seconds(), &why))
            kill(-pid, SIGKILL);
    return status;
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
    int output = memfd_create("macros", MFD_CLOEXEC);
    int status = await_end(output < 0 ? 0 : spawn(arguments, environ, "", output),
                           &(Deadline){.at = system_seconds() + COMPILER_START_SECONDS});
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
    *compiler = (Compiler){.command = command && *command ? command : "cc"};
    kernel_cache_init(&compiler->cache, most_files);
    identify(compiler, scope);
}

void compiler_close(Compiler *compiler)
{
    kernel_cache_close(&compiler->cache);
}

const char *compiler_name(const Compiler *compiler, Scope *scope, const char *source)
{
    return hash_text(scope, scope_printf(scope, "%s%s", compiler->identity, source));
}

/* The one library goes into the cache under each of its names. */
static void run_compiler(const Compiler *compiler, Scope *scope, Build *build,
                         const char *const *paths, const Deadline *deadline)
{
    static atomic_uint drafts_made;
    const Order *order = build->order;
    /* Containers that share the folder may have equal pids, and forks have equal hashes. */
    const char *draft =
        scope_printf(scope, "%s/draft.%llx.%d.%u", build->folder,
                     (unsigned long long)hash_bytes("", 0), getpid(), drafts_made++);
    char *const *environment = environment_for(scope, build->folder);
    pid_t pid = spawn((const char *[]){compiler->command, FLAGS, "-x", "c", "-", "-o", draft, NULL},
                      environment, order->source(scope, order), build->messages);
    build->problem = pid ? build->problem : errno;
    if (pid && deadline->in_spare_time)
        sched_setscheduler(pid, SCHED_IDLE, &(struct sched_param){0});
    bool built = await_end(pid, deadline) == 0, sealed = built && kernel_cache_seal(draft);
    for (int i = 0; built && i < order->count; i++) {
        if (order->libraries[i])
            continue;
        errno = 0;
        built = (order->libraries[i] = dlopen(draft, RTLD_NOW | RTLD_LOCAL));
        build->problem = built ? build->problem : errno;
        if (built && sealed)
            kernel_cache_put(draft, paths[i]);
    }
    unlink(draft);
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

static int count_missing(const Order *order)
{
    int missing = 0;
    for (int i = 0; i < order->count; i++)
        missing += !order->libraries[i];
    return missing;
}

/* A folder can go or fill up while a compiler works in it, so what fails is tried in the next. */
int compiler_load(Compiler *compiler, Scope *scope, const Order *order, const Deadline *deadline)
{
    Build *build = NEW(scope, Build, 1);
    *build = (Build){order, memfd_create("messages", MFD_CLOEXEC)};
    if (build->messages < 0)
        scope_fail(scope, ERR_UNAVAILABLE, "cannot compile a kernel now: %s", strerror(errno));
    scope_defer(scope, close_messages, build);
    const char **paths = NEW(scope, const char *, order->count);
    int compiled = 0;
    Error late;
    for (int choice = 0; choice < KERNEL_FOLDERS && count_missing(order) &&
                         deadline_holds(deadline, system_seconds(), &late);
         choice++) {
        const char *folder = kernel_cache_folder(&compiler->cache, scope, choice);
        for (int i = 0; folder && i < order->count; i++) {
            paths[i] = scope_printf(scope, "%s/%s.so", folder, order->names[i]);
            if (!order->libraries[i])
                order->libraries[i] = kernel_cache_get(paths[i]);
        }
        int missing = folder ? count_missing(order) : 0,
            problem = missing ? kernel_cache_lacks_room(scope, folder) : 0;
        build->problem = system_is_short(problem) ? problem : build->problem;
        if (problem || !missing)
            continue;
        build->folder = folder;
        run_compiler(compiler, scope, build, paths, deadline);
        kernel_cache_note_added(&compiler->cache, scope, folder, missing);
        compiled = MAX(compiled, missing);
    }
    if (count_missing(order))
        explain_failure(scope, build, deadline);
    return compiled;
}

/* A cached library is named by a hash of its source, the compiler and the processor, and ends in a
 * hash of its own bytes: loading a damaged one could crash the process. */
#include "engine/device/native/compiler.h"

#include "engine/base/files.h"
#include "engine/base/system.h"
#include "engine/base/table.h"
#include "engine/base/text.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <math.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#include <xxhash.h>

enum {
    TRIM_EVERY = 256,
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
    const char *draft;
    double deadline;
} Process;

typedef struct {
    const char *const *sources;
    const char **paths;
    void **libraries;
    char *const *environment;
    LIST(Process) waiting;
    int messages; /* a file in memory, with all that the compilers print */
    int problem;  /* the errno of a failure of our own */
} Build;

/* The compiler's own temporary files go to our folder, which may be the only one it can write. Its
 * messages are in English, as ours are. */
static char *const *environment_for(const Compiler *compiler, Scope *scope)
{
    LIST(char *) variables = {0};
    PUSH(scope, variables, scope_printf(scope, "TMPDIR=%s", compiler->folder));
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

/* Makes the folder if it is missing, and the one that holds it. */
static bool make_private(const char *folder, Scope *scope)
{
    mkdir(dirname(scope_printf(scope, "%s", folder)), 0700);
    mkdir(folder, 0700);
    struct stat status;
    return !stat(folder, &status) && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
           !(status.st_mode & 077) && !access(folder, W_OK);
}

/* Whoever can write to the folder can run code here, so one that is not private is not used. */
static void choose_folder(Compiler *compiler, Scope *scope)
{
    const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME"),
               *temporary = getenv("TMPDIR");
    cache = cache && *cache == '/' ? cache
                                   : scope_printf(scope, "%s/.cache", home ? home : "/nonexistent");
    snprintf(compiler->folder, sizeof compiler->folder, "%s/gradserve", cache);
    compiler->temporary = !make_private(compiler->folder, scope);
    if (compiler->temporary)
        snprintf(compiler->folder, sizeof compiler->folder, "%s/gradserve-XXXXXX",
                 temporary ? temporary : "/tmp");
    if (compiler->temporary && !mkdtemp(compiler->folder))
        scope_fail(scope, ERR_DEVICE, "there is no folder to compile kernels in: %s",
                   strerror(errno));
}

typedef struct {
    time_t used;
    const char *path;
} CachedFile;

static int newest_first(const void *a, const void *b)
{
    time_t first = ((const CachedFile *)a)->used, second = ((const CachedFile *)b)->used;
    return (first < second) - (first > second);
}

static void trim(const Compiler *compiler, Scope *scope, int kept)
{
    NameList names = files_list(scope, compiler->folder, "");
    if (names.count <= kept)
        return;
    CachedFile *files = NEW(scope, CachedFile, names.count);
    for (int i = 0; i < names.count; i++) {
        struct stat status;
        files[i].path = scope_printf(scope, "%s/%s", compiler->folder, names.at[i]);
        files[i].used = stat(files[i].path, &status) ? 0 : status.st_mtime;
    }
    qsort(files, (size_t)names.count, sizeof *files, newest_first);
    for (int i = kept - kept / 8; i < names.count; i++)
        unlink(files[i].path);
}

void compiler_open(Compiler *compiler, Scope *scope, int most_files)
{
    const char *command = getenv("GRADSERVE_CC");
    *compiler = (Compiler){.most_files = most_files,
                           .cores = system_cores(),
                           .command = command && *command ? command : "cc"};
    identify(compiler, scope);
    choose_folder(compiler, scope);
}

static void remove_folder(void *argument)
{
    const struct {
        const Compiler *compiler;
        Scope *scope;
    } *both = argument;
    trim(both->compiler, both->scope, 0);
    rmdir(both->compiler->folder);
}

void compiler_close(Compiler *compiler)
{
    Scope scope = {0};
    if (compiler->temporary)
        scope_try(&scope, remove_folder, (const void *[]){compiler, &scope});
    scope_free(&scope);
}

/* Appends the hash of a file's bytes, or checks it and marks the file as used. */
static bool checksum(const char *path, bool append)
{
    int fd = open(path, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return false;
    off_t size = lseek(fd, 0, SEEK_END);
    uint64_t hash;
    size_t length = (size_t)size - (append ? 0 : sizeof hash);
    char *bytes = size > (off_t)sizeof hash ? malloc((size_t)size) : NULL;
    bool sound = bytes && pread(fd, bytes, (size_t)size, 0) == size;
    if (sound) {
        hash = XXH3_64bits(bytes, length);
        errno = ENOSPC; /* which a short write would not set */
        sound = append ? write(fd, &hash, sizeof hash) == sizeof hash
                       : !memcmp(bytes + length, &hash, sizeof hash);
        futimens(fd, NULL);
    }
    free(bytes);
    close(fd);
    return sound;
}

static void *open_library(const char *path)
{
    return checksum(path, false) ? dlopen(path, RTLD_NOW | RTLD_LOCAL) : NULL;
}

/* Returns false while it is still running. */
static bool collect(Build *build, const Process *process)
{
    int status = -1;
    if (!has_ended(process, &status))
        return false;
    const char *path = build->paths[process->index];
    void **library = &build->libraries[process->index];
    errno = 0;
    if (status == 0 && checksum(process->draft, true) && !rename(process->draft, path))
        *library = open_library(path);
    if (!*library) {
        build->problem = status == 0 ? errno : build->problem;
        unlink(process->draft);
    }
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

static _Noreturn void explain_failure(const Compiler *compiler, Scope *scope, const Build *build,
                                      const Deadline *deadline)
{
    Error error;
    if (!deadline_holds(deadline, system_seconds(), &error))
        scope_fail_with(scope, &error);
    char messages[4096] = "";
    if (pread(build->messages, messages, sizeof messages - 1, 0) <= 0)
        snprintf(messages, sizeof messages, "%s",
                 build->problem ? strerror(build->problem) : "it gave no reason");
    if (system_is_short(build->problem) || build->problem == EAGAIN)
        scope_fail(scope, ERR_UNAVAILABLE, "cannot compile a kernel now: %s",
                   strerror(build->problem));
    if (strstr(messages, strerror(ENOSPC)) || strstr(messages, strerror(EDQUOT)))
        scope_fail(scope, ERR_STORAGE, "cannot compile a kernel: the disk of %.200s is full",
                   compiler->folder);
    const char *cause = strstr(messages, "error: ") ? strstr(messages, "error: ") : messages;
    scope_fail(scope, ERR_DEVICE,
               "the C compiler could not build a kernel that loads from %.150s: %.*s",
               compiler->folder, (int)strcspn(cause, "\n"), cause);
}

static void close_messages(void *build)
{
    close(((Build *)build)->messages);
}

int compiler_load(const Compiler *compiler, Scope *scope, const char *const *sources, int count,
                  Deadline deadline, void **libraries)
{
    static atomic_uint drafts_made;
    /* Caches get cleared while servers run, and then someone else could take the name. */
    if (!make_private(compiler->folder, scope))
        scope_fail(scope, ERR_DEVICE,
                   "the folder of kernels, %.200s, is no longer private and writable",
                   compiler->folder);
    const char **paths = NEW(scope, const char *, count);
    Build *build = NEW(scope, Build, 1);
    *build = (Build){sources, paths, libraries, environment_for(compiler, scope),
                     .messages = memfd_create("messages", MFD_CLOEXEC)};
    if (build->messages < 0)
        scope_fail(scope, ERR_UNAVAILABLE, "cannot compile a kernel now: %s", strerror(errno));
    scope_defer(scope, close_messages, build);
    bool due = false;
    for (int i = 0; i < count; i++) {
        paths[i] = scope_printf(
            scope, "%s/%s.so", compiler->folder,
            hash_text(scope, scope_printf(scope, "%s%s", compiler->identity, sources[i])));
        libraries[i] = open_library(paths[i]);
        if (libraries[i])
            continue;
        unsigned serial = drafts_made++;
        due |= serial % (unsigned)MIN(TRIM_EVERY, CEIL_DIV(compiler->most_files, 8)) == 0;
        /* Containers that share the folder may have equal pids, and forks have equal hashes. */
        PUSH(scope, build->waiting,
             (Process){0, i,
                       scope_printf(scope, "%s.%llx.%d.%u", paths[i],
                                    (unsigned long long)hash_bytes("", 0), getpid(), serial),
                       INFINITY});
    }
    deadline.compiling_since = system_seconds();
    int compiled = run_compilers(compiler, build, &deadline);
    for (int i = 0; i < count; i++)
        if (!libraries[i])
            explain_failure(compiler, scope, build, &deadline);
    if (due)
        trim(compiler, scope, compiler->most_files);
    return compiled;
}

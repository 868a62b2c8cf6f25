/* Finds GPUs and makes contexts on them, with no window system.
 *
 * llvmpipe spreads a dispatch over its threads, but the hand-off costs thirty times a small kernel.
 * Without threads it computes on the caller's, but holds a lock on the whole display meanwhile.
 * So it is opened twice, and each program runs on the display that suits its size.
 *
 * A reset of the GPU destroys all that a device's contexts share. The first to notice starts a new
 * era with a new root, and each of them joins that before its next run. */
#include "engine/base/system.h"
#include "engine/device/gles/gles.h"
#include "engine/device/gles/mesa_cache.h"

#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A device's handle. Every context shares its buffers with the root, which is never current. */
typedef struct {
    EGLDisplay display;
    bool robust;
    pthread_mutex_t lock; /* for the root and for changes of the era */
    EGLContext root;
    atomic_ullong era;
} Group;

struct Context {
    const Device *device;
    Group *group;
    uint64_t era;
    EGLContext egl;
    Gles *gles; /* NULL if it could not be rebuilt */
};

static EGLContext create(const Group *group, EGLContext shared)
{
    // clang-format off
    const EGLint attributes[] = {
        EGL_CONTEXT_MAJOR_VERSION, 3,
        EGL_CONTEXT_MINOR_VERSION, 1,
        group->robust ? EGL_CONTEXT_OPENGL_RESET_NOTIFICATION_STRATEGY_EXT : EGL_NONE,
        EGL_LOSE_CONTEXT_ON_RESET_EXT,
        EGL_NONE,
    };
    // clang-format on
    eglBindAPI(EGL_OPENGL_ES_API);
    return eglCreateContext(group->display, EGL_NO_CONFIG_KHR, shared, attributes);
}

static _Thread_local EGLContext current = EGL_NO_CONTEXT;

static bool make_current(EGLDisplay display, EGLContext context)
{
    if (context != current && eglMakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE, context))
        current = context;
    return context == current;
}

static bool enter(const Context *context)
{
    return context->egl != EGL_NO_CONTEXT && make_current(context->group->display, context->egl);
}

/* If this context cannot be made current, deleting its GL objects would delete those of the one
 * that is. */
static void leave_group(Context *context)
{
    EGLDisplay display = context->group->display;
    if (!enter(context))
        make_current(display, EGL_NO_CONTEXT);
    gles_destroy(context->gles);
    make_current(display, EGL_NO_CONTEXT);
    if (context->egl != EGL_NO_CONTEXT)
        eglDestroyContext(display, context->egl);
    context->gles = NULL;
    context->egl = EGL_NO_CONTEXT;
}

static bool join_group(Context *context, Error *error)
{
    Group *group = context->group;
    pthread_mutex_lock(&group->lock);
    if (group->root == EGL_NO_CONTEXT)
        group->root = create(group, EGL_NO_CONTEXT);
    if (group->root != EGL_NO_CONTEXT)
        context->egl = create(group, group->root);
    context->era = group->era;
    pthread_mutex_unlock(&group->lock);
    if (enter(context))
        context->gles = gles_create(context->device, group->robust, context->era);
    if (!context->gles)
        error_set(error, ERR_DEVICE, "could not make a context on %s (EGL error 0x%04x)",
                  context->device->name, eglGetError());
    return context->gles;
}

static void end_era(Group *group, uint64_t era)
{
    pthread_mutex_lock(&group->lock);
    if (group->era == era) {
        if (group->root != EGL_NO_CONTEXT)
            eglDestroyContext(group->display, group->root);
        group->root = EGL_NO_CONTEXT;
        group->era++;
    }
    pthread_mutex_unlock(&group->lock);
}

static uint64_t renew(Context *context, Error *error)
{
    if (!context->gles || !enter(context) || gles_is_lost(context->gles))
        end_era(context->group, context->era);
    if (context->era == context->group->era)
        return context->era;
    leave_group(context);
    return join_group(context, error) ? context->era : 0;
}

static void close_context(Context *context)
{
    leave_group(context);
    eglReleaseThread();
    free(context);
}

static Context *open_context(const Device *device, Error *error)
{
    Context *context = malloc(sizeof *context);
    if (!context) {
        error_set(error, ERR_UNAVAILABLE, "out of memory");
        return NULL;
    }
    *context = (Context){device, device->handle, .egl = EGL_NO_CONTEXT};
    if (join_group(context, error))
        return context;
    close_context(context);
    return NULL;
}

/* renew() has just entered the context. */
static bool run_program(const Device *device, Context *context, Run *run)
{
    (void)device;
    return gles_run(context->gles, run);
}

static int build(const Device *device, Context *context, Compiled *const *kernels, int count,
                 const Deadline *deadline, Error *error)
{
    (void)device;
    int built = 0;
    for (;
         built < count && deadline_holds(deadline, system_seconds(), error) &&
         renew(context, error) && gles_precompile(context->gles, kernels[built]->definition, error);
         built++)
        kernels[built]->entry = kernels[built];
    return built;
}

static bool collect(Context *context, Run *run)
{
    return context->gles && enter(context) && gles_collect(context->gles, run);
}

static void *keep(Context *context, const Word *data, size_t bytes)
{
    return gles_keep(context->gles, data, bytes);
}

static void discard(Context *context, void *kept)
{
    gles_discard(enter(context) ? context->gles : NULL, kept);
}

static size_t working_bytes(const Context *context)
{
    return context->gles ? gles_working_bytes(context->gles) : 0;
}

static void free_working_memory(Context *context)
{
    if (context->gles && enter(context))
        gles_free_working_memory(context->gles);
}

/* Displays are never terminated: Mesa unloads its driver then, which leaks and races. */
static bool open_device(Device *device, Group *group, EGLDisplay display, const char *threads,
                        const DeviceOptions *options)
{
    setenv("LP_NUM_THREADS", threads, 1);
    mesa_cache_make_safe();
    if (!eglInitialize(display, NULL, NULL))
        return false;
    *group = (Group){display, true, PTHREAD_MUTEX_INITIALIZER, .era = 1};
    if ((group->root = create(group, EGL_NO_CONTEXT)) == EGL_NO_CONTEXT) {
        group->robust = false;
        group->root = create(group, EGL_NO_CONTEXT);
    }
    if (group->root == EGL_NO_CONTEXT || !make_current(display, group->root))
        return false;
    *device = (Device){.options = *options,
                       .handle = group,
                       .open = open_context,
                       .renew = renew,
                       .run = run_program,
                       .build = build,
                       .collect = collect,
                       .keep = keep,
                       .discard = discard,
                       .working_bytes = working_bytes,
                       .free_working_memory = free_working_memory,
                       .close = close_context};
    gles_describe(device);
    return make_current(display, EGL_NO_CONTEXT);
}

static EGLDisplay display_of(EGLDeviceEXT device, const EGLAttrib *attributes)
{
    return eglGetPlatformDisplay(EGL_PLATFORM_DEVICE_EXT, device, attributes);
}

/* Telling by the extension avoids loading llvmpipe, which takes 0.2 s and 60 MB. */
static bool is_software(EGLDeviceEXT device)
{
    PFNEGLQUERYDEVICESTRINGEXTPROC query =
        (PFNEGLQUERYDEVICESTRINGEXTPROC)eglGetProcAddress("eglQueryDeviceStringEXT");
    const char *extensions = query ? query(device, EGL_EXTENSIONS) : NULL;
    return extensions && strstr(extensions, "EGL_MESA_device_software");
}

int egl_find_devices(Device devices[MAX_DEVICES], const DeviceOptions *options, bool software_too)
{
    static Group groups[MAX_DEVICES][2];
    PFNEGLQUERYDEVICESEXTPROC query_devices =
        (PFNEGLQUERYDEVICESEXTPROC)eglGetProcAddress("eglQueryDevicesEXT");
    EGLDeviceEXT found[MAX_DEVICES];
    EGLint found_count = 0;
    if (!query_devices || !query_devices(MAX_DEVICES, found, &found_count))
        return 0;

    const char *asked = getenv("LP_NUM_THREADS");
    char threads[16];
    snprintf(threads, sizeof threads, "%ld",
             asked                ? strtol(asked, NULL, 10)
             : system_cores() > 1 ? system_cores()
                                  : 0);
    int count = 0;
    for (int i = 0; i < found_count; i++) {
        if ((!software_too && is_software(found[i])) ||
            !open_device(&devices[count], &groups[i][0], display_of(found[i], NULL), threads,
                         options))
            continue;
        /* To Mesa, an empty list of attributes names another display than no list does. */
        static Device threadless;
        if (devices[count].software &&
            open_device(&threadless, &groups[i][1], display_of(found[i], (EGLAttrib[]){EGL_NONE}),
                        "0", options))
            devices[count].light = &threadless;
        count++;
    }
    setenv("LP_NUM_THREADS", threads, 1);
    return count;
}

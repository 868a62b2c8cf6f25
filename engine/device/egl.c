/* Finds GPUs and makes contexts on them, with no window system.
 *
 * llvmpipe spreads a dispatch over its threads, but the hand-off costs thirty times a small kernel.
 * Without threads it computes on the caller's, but holds a lock on the whole display meanwhile.
 * So it is opened twice, and each program runs on the display that suits its size. */
#include "engine/base/system.h"
#include "engine/device/gles.h"

#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A device's handles. Every context shares its buffers with the root, which is never current. */
enum { DISPLAY, ROOT };

struct Context {
    EGLDisplay display;
    EGLContext egl;
    Gles *gles;
};

static EGLContext create(EGLDisplay display, EGLContext shared)
{
    static const EGLint version[] = {EGL_CONTEXT_MAJOR_VERSION, 3, EGL_CONTEXT_MINOR_VERSION, 1,
                                     EGL_NONE};
    eglBindAPI(EGL_OPENGL_ES_API);
    return eglCreateContext(display, EGL_NO_CONFIG_KHR, shared, version);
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
    return context->egl != EGL_NO_CONTEXT && make_current(context->display, context->egl);
}

static void close_context(Context *context)
{
    if (enter(context)) {
        gles_destroy(context->gles);
        make_current(context->display, EGL_NO_CONTEXT);
        eglDestroyContext(context->display, context->egl);
    }
    eglReleaseThread();
    free(context);
}

static Context *open_context(const Device *device, Error *error)
{
    Context *context = calloc(1, sizeof *context);
    if (context) {
        context->display = device->handles[DISPLAY];
        context->egl = create(context->display, device->handles[ROOT]);
        context->gles = enter(context) ? gles_create(device) : NULL;
        if (context->gles)
            return context;
    }
    error_set(error, ERR_DEVICE, "could not make a context on %s (EGL error 0x%04x)", device->name,
              eglGetError());
    if (context)
        close_context(context);
    return NULL;
}

static bool run_program(const Device *device, Context *context, Run *run)
{
    (void)device;
    if (enter(context))
        return gles_run(context->gles, run);
    error_set(&run->error, ERR_DEVICE, "could not enter a context (EGL error 0x%04x)",
              eglGetError());
    return false;
}

static bool collect(Context *context, Run *run)
{
    return enter(context) && gles_collect(context->gles, run);
}

static void *keep(Context *context, const Word *data, size_t bytes)
{
    return enter(context) ? gles_keep(data, bytes) : NULL;
}

static void discard(Context *context, void *kept)
{
    enter(context);
    gles_discard(kept);
}

/* Displays are never terminated: Mesa unloads its driver then, which leaks and races. */
static bool open_device(Device *device, EGLDeviceEXT found, const EGLAttrib *attributes,
                        const char *threads, bool minimum_limits)
{
    setenv("LP_NUM_THREADS", threads, 1);
    EGLDisplay display = eglGetPlatformDisplay(EGL_PLATFORM_DEVICE_EXT, found, attributes);
    EGLContext root =
        eglInitialize(display, NULL, NULL) ? create(display, EGL_NO_CONTEXT) : EGL_NO_CONTEXT;
    if (root == EGL_NO_CONTEXT || !make_current(display, root))
        return false;
    *device = (Device){.handles = {display, root},
                       .open = open_context,
                       .run = run_program,
                       .collect = collect,
                       .keep = keep,
                       .discard = discard,
                       .close = close_context};
    gles_describe(device, minimum_limits);
    return make_current(display, EGL_NO_CONTEXT);
}

/* Telling by the extension avoids loading llvmpipe, which takes 0.2 s and 60 MB. */
static bool is_software(EGLDeviceEXT device)
{
    PFNEGLQUERYDEVICESTRINGEXTPROC query =
        (PFNEGLQUERYDEVICESTRINGEXTPROC)eglGetProcAddress("eglQueryDeviceStringEXT");
    const char *extensions = query ? query(device, EGL_EXTENSIONS) : NULL;
    return extensions && strstr(extensions, "EGL_MESA_device_software");
}

int egl_find_devices(Device devices[MAX_DEVICES], bool minimum_limits, bool software_too)
{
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
            !open_device(&devices[count], found[i], NULL, threads, minimum_limits))
            continue;
        /* To Mesa, an empty list of attributes names another display than no list does. */
        static Device threadless;
        if (devices[count].software &&
            open_device(&threadless, found[i], (EGLAttrib[]){EGL_NONE}, "0", minimum_limits))
            devices[count].light = &threadless;
        count++;
    }
    setenv("LP_NUM_THREADS", threads, 1);
    return count;
}

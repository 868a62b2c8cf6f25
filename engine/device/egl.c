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

enum { MAIN, THREADLESS, DISPLAY_COUNT };

struct Context {
    const Device *device;
    int current;
    EGLContext contexts[DISPLAY_COUNT];
    Gles *gles[DISPLAY_COUNT];
};

static bool make_current(EGLDisplay display, EGLContext context)
{
    return eglMakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE, context);
}

/* Returns a current context, or EGL_NO_CONTEXT. */
static EGLContext enter(EGLDisplay display)
{
    static const EGLint version[] = {EGL_CONTEXT_MAJOR_VERSION, 3, EGL_CONTEXT_MINOR_VERSION, 1,
                                     EGL_NONE};
    eglBindAPI(EGL_OPENGL_ES_API);
    EGLContext context = eglCreateContext(display, EGL_NO_CONFIG_KHR, EGL_NO_CONTEXT, version);
    if (context == EGL_NO_CONTEXT || make_current(display, context))
        return context;
    eglDestroyContext(display, context);
    return EGL_NO_CONTEXT;
}

static void leave(EGLDisplay display, EGLContext context)
{
    make_current(display, EGL_NO_CONTEXT);
    eglDestroyContext(display, context);
}

static void close_context(Context *context)
{
    for (int i = 0; i < DISPLAY_COUNT && context->contexts[i] != EGL_NO_CONTEXT; i++) {
        make_current(context->device->handles[i], context->contexts[i]);
        gles_destroy(context->gles[i]);
        leave(context->device->handles[i], context->contexts[i]);
    }
    eglReleaseThread();
    free(context);
}

static Context *open_context(const Device *device, Error *error)
{
    Context *context = calloc(1, sizeof *context);
    bool opened = context;
    for (int i = 0; opened && i < DISPLAY_COUNT && device->handles[i]; i++) {
        context->device = device;
        context->current = i;
        context->contexts[i] = enter(device->handles[i]);
        context->gles[i] = context->contexts[i] == EGL_NO_CONTEXT ? NULL : gles_create(device);
        opened = context->gles[i];
    }
    if (opened)
        return context;
    error_set(error, ERR_DEVICE, "could not make a context on %s (EGL error 0x%04x)", device->name,
              eglGetError());
    if (context)
        close_context(context);
    return NULL;
}

static bool run_program(Context *context, Run *run)
{
    const double worth_threads = 1e6; /* operations and bytes in a kernel: about 100 us */
    const Program *program = run->program;
    bool small = program->flops + program->traffic <= worth_threads * program->kernels.count;
    int display = small && context->gles[THREADLESS] ? THREADLESS : MAIN;
    if (display != context->current &&
        !make_current(context->device->handles[display], context->contexts[display])) {
        error_set(&run->error, ERR_DEVICE, "could not enter a context (EGL error 0x%04x)",
                  eglGetError());
        return false;
    }
    context->current = display;
    return gles_run(context->gles[display], run);
}

/* Displays are never terminated: Mesa unloads its driver then, which leaks and races. */
static EGLDisplay open_display(EGLDeviceEXT device, const EGLAttrib *attributes,
                               const char *threads)
{
    setenv("LP_NUM_THREADS", threads, 1);
    EGLDisplay display = eglGetPlatformDisplay(EGL_PLATFORM_DEVICE_EXT, device, attributes);
    return eglInitialize(display, NULL, NULL) ? display : EGL_NO_DISPLAY;
}

int egl_find_devices(Device devices[MAX_DEVICES], bool minimum_limits)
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
        EGLDisplay display = open_display(found[i], NULL, threads);
        EGLContext context = display == EGL_NO_DISPLAY ? EGL_NO_CONTEXT : enter(display);
        if (context == EGL_NO_CONTEXT)
            continue;
        Device *device = &devices[count++];
        *device = (Device){
            .handles = {display}, .open = open_context, .run = run_program, .close = close_context};
        gles_describe(device, minimum_limits);
        leave(display, context);
        /* To Mesa, an empty list of attributes names another display than no list does. */
        if (device->software)
            device->handles[THREADLESS] = open_display(found[i], (EGLAttrib[]){EGL_NONE}, "0");
    }
    setenv("LP_NUM_THREADS", threads, 1);
    return count;
}

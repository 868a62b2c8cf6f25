/* Finds GPUs and makes contexts on them, with no window system. */
#include "engine/device/gles.h"

#include <EGL/eglext.h>
#include <stdlib.h>

EGLContext egl_enter(EGLDisplay display)
{
    static const EGLint version[] = {EGL_CONTEXT_MAJOR_VERSION, 3, EGL_CONTEXT_MINOR_VERSION, 1,
                                     EGL_NONE};
    eglBindAPI(EGL_OPENGL_ES_API);
    EGLContext context = eglCreateContext(display, EGL_NO_CONFIG_KHR, EGL_NO_CONTEXT, version);
    if (context == EGL_NO_CONTEXT ||
        eglMakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE, context))
        return context;
    eglDestroyContext(display, context);
    return EGL_NO_CONTEXT;
}

void egl_leave(EGLDisplay display, EGLContext context)
{
    eglMakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE, EGL_NO_CONTEXT);
    eglDestroyContext(display, context);
    eglReleaseThread();
}

int egl_find_devices(Device devices[MAX_DEVICES], bool minimum_limits)
{
    /* Handing a dispatch to llvmpipe's own threads costs thirty times a small kernel. Without them
     * each worker computes on its own thread. */
    setenv("LP_NUM_THREADS", "0", 0);

    PFNEGLQUERYDEVICESEXTPROC query_devices =
        (PFNEGLQUERYDEVICESEXTPROC)eglGetProcAddress("eglQueryDevicesEXT");
    EGLDeviceEXT found[MAX_DEVICES];
    EGLint found_count = 0;
    if (!query_devices || !query_devices(MAX_DEVICES, found, &found_count))
        return 0;

    int count = 0;
    for (int i = 0; i < found_count; i++) {
        /* Displays are never terminated: Mesa unloads its driver then, which leaks and races. */
        EGLDisplay display = eglGetPlatformDisplay(EGL_PLATFORM_DEVICE_EXT, found[i], NULL);
        EGLContext context =
            eglInitialize(display, NULL, NULL) ? egl_enter(display) : EGL_NO_CONTEXT;
        if (context == EGL_NO_CONTEXT)
            continue;
        devices[count] = (Device){.handle = display};
        gles_describe(&devices[count++], minimum_limits);
        egl_leave(display, context);
    }
    return count;
}

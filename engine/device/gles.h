/* Between egl.c, which makes contexts, and gles.c, which computes in them. */
#pragma once

#include "engine/device/device.h"

#include <EGL/egl.h>

/* Makes a context current on this thread. Returns EGL_NO_CONTEXT on failure. */
EGLContext egl_enter(EGLDisplay display);
void egl_leave(EGLDisplay display, EGLContext context);

/* Fills in a device from the current context. */
void gles_describe(Device *device, bool minimum_limits);

/* A GPU that is reset, runs out of memory or refuses a shader, none of which llvmpipe ever does.
 *
 * After a reset, the contexts that were made before it silently drop their dispatches, and no new
 * one can share with them. Only those that asked to be told of resets are. */
#include "tests/faults/wrap.h"

#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GLES3/gl31.h>
/* After the core header, which it needs. */
#include <GLES2/gl2ext.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    EGLContext context;
    int resets_before;
    bool robust;
} Birth;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Birth births[1024];
static size_t birth_count;
static _Thread_local GLenum pending_error;

/* The latest, since a handle may be used again. */
static Birth birth_of(EGLContext context)
{
    Birth birth = {0};
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < birth_count; i++)
        birth = births[i].context == context ? births[i] : birth;
    pthread_mutex_unlock(&lock);
    return birth;
}

static bool is_lost(EGLContext context)
{
    return birth_of(context).resets_before != faults->resets;
}

/* The wish to be told of resets goes no further, so it is granted whatever the driver can do. */
WRAP(EGLContext, eglCreateContext, EGLDisplay display, EGLConfig config, EGLContext shared,
     const EGLint *attributes)
{
    if (faults->contexts_fail || (shared != EGL_NO_CONTEXT && is_lost(shared)))
        return EGL_NO_CONTEXT;
    EGLint others[16], *next = others;
    bool robust = false;
    for (; *attributes != EGL_NONE; attributes += 2) {
        if (*attributes == EGL_CONTEXT_OPENGL_RESET_NOTIFICATION_STRATEGY_EXT) {
            robust = attributes[1] == EGL_LOSE_CONTEXT_ON_RESET_EXT;
        } else {
            *next++ = attributes[0];
            *next++ = attributes[1];
        }
    }
    *next = EGL_NONE;
    EGLContext context = real_eglCreateContext(display, config, shared, others);
    pthread_mutex_lock(&lock);
    if (birth_count == sizeof births / sizeof *births)
        abort();
    births[birth_count++] = (Birth){context, faults->resets, robust};
    pthread_mutex_unlock(&lock);
    return context;
}

static GLenum reset_status(void)
{
    EGLContext context = eglGetCurrentContext();
    return birth_of(context).robust && is_lost(context) ? GL_UNKNOWN_CONTEXT_RESET_EXT
                                                        : GL_NO_ERROR;
}

typedef void (*Procedure)(void);

WRAP(Procedure, eglGetProcAddress, const char *name)
{
    return strstr(name, "GraphicsResetStatus") ? (Procedure)reset_status
                                               : real_eglGetProcAddress(name);
}

WRAP(void, glDispatchCompute, GLuint x, GLuint y, GLuint z)
{
    faults->resets += faults_due(&faults->dispatches_until_reset);
    if (!is_lost(eglGetCurrentContext()))
        real_glDispatchCompute(x, y, z);
}

WRAP(void, glFlush, void)
{
    faults->resets += faults_due(&faults->flushes_until_reset);
    real_glFlush();
}

WRAP(GLuint, glCreateShaderProgramv, GLenum type, GLsizei count, const GLchar *const *sources)
{
    static const GLchar *const broken = "#version 310 es\n#error injected\n";
    return faults->shaders_fail ? real_glCreateShaderProgramv(type, 1, &broken)
                                : real_glCreateShaderProgramv(type, count, sources);
}

WRAP(void, glBufferData, GLenum target, GLsizeiptr bytes, const void *data, GLenum usage)
{
    bool fails = bytes && faults->buffers_fail;
    pending_error = fails ? GL_OUT_OF_MEMORY : pending_error;
    real_glBufferData(target, fails ? 0 : bytes, data, usage);
}

WRAP(GLenum, glGetError, void)
{
    GLenum error = pending_error;
    pending_error = GL_NO_ERROR;
    return error ? error : real_glGetError();
}

/* OpenBLAS is loaded when a request first needs it, and not linked. As it loads it starts a thread
 * for each core, and those spin, unless the environment says otherwise by then. */
#include "engine/device/lapack/openblas.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static OpenBlas loaded;
static Error failure;

/* OpenBLAS picks its code by a processor's model number, and takes slow code for a model that is
 * newer than itself. The instruction set is a safer guide. */
static const char *core_type(void)
{
#ifdef __x86_64__
    __builtin_cpu_init();
    if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq"))
        return "SkylakeX";
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return "Haswell";
#endif
    return NULL;
}

/* The environment can be changed safely only before there are other threads. */
__attribute__((constructor)) static void configure(void)
{
    const char *core = core_type();
    setenv("OPENBLAS_NUM_THREADS", "1", true);
    if (core)
        setenv("OPENBLAS_CORETYPE", core, false);
}

static bool find(void *library, char prefix, const char *name, void *function)
{
    char symbol[16];
    snprintf(symbol, sizeof symbol, "%c%s_", prefix, name);
    void *address = dlsym(library, symbol);
    memcpy(function, &address, sizeof address);
    return address;
}

static bool find_all(void *library, char prefix, Blas *blas)
{
#define FIND(name) find(library, prefix, #name, &blas->name)
    return FIND(gemm) && FIND(symm) && FIND(trsm) && FIND(trsv) && FIND(potrf) && FIND(getrf) &&
           FIND(syevd);
#undef FIND
}

static void load(void)
{
    void *library = dlopen("libopenblas.so.0", RTLD_LAZY | RTLD_LOCAL);
    if (!library || !find_all(library, 's', &loaded.float32) ||
        !find_all(library, 'd', &loaded.float64))
        error_set(&failure, ERR_UNSUPPORTED,
                  "factorising and solving need OpenBLAS (libopenblas0-pthread) on the server: %s",
                  dlerror());
}

const OpenBlas *openblas_load(Error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (!failure.code)
        return &loaded;
    *error = failure;
    return NULL;
}

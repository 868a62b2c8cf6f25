/* Mesa 22 makes its cache's index a sparse file and maps it. The first write to a page then needs
 * room on the disk, and without any the process gets SIGBUS. So the index is given all its blocks
 * beforehand, and where that fails the cache is switched off. */
#include "engine/device/gles/mesa_cache.h"

#include "engine/base/scope.h"

#include <fcntl.h>
#include <pwd.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* A count of bytes, and 65536 SHA-1 keys. */
enum { INDEX_BYTES = sizeof(uint64_t) + 65536UL * 20 };

/* Where Mesa looks, in its order. NULL if it finds no place. */
static const char *parent_folder(Scope *scope)
{
    static const char *const variables[] = {"MESA_SHADER_CACHE_DIR", "MESA_GLSL_CACHE_DIR",
                                            "XDG_CACHE_HOME"};
    for (int i = 0; i < COUNT_OF(variables); i++)
        if (getenv(variables[i]))
            return getenv(variables[i]);
    const struct passwd *user = getpwuid(getuid());
    return user ? scope_printf(scope, "%s/.cache", user->pw_dir) : NULL;
}

static void allocate_index(void *scope)
{
    const char *parent = parent_folder(scope);
    if (!parent)
        return;
    const char *folder = scope_printf(scope, "%s/mesa_shader_cache", parent);
    mkdir(parent, 0700);
    mkdir(folder, 0700);
    int fd = open(scope_printf(scope, "%s/index", folder), O_RDWR | O_CREAT | O_CLOEXEC, 0644);
    bool allocated = fd >= 0 && !posix_fallocate(fd, 0, INDEX_BYTES);
    if (fd >= 0)
        close(fd);
    require_in((Scope *)scope, allocated, ERR_STORAGE, "there is no room for Mesa's cache");
}

void mesa_cache_make_safe(void)
{
    Scope scope = {0};
    if (!scope_try(&scope, allocate_index, &scope))
        setenv("MESA_SHADER_CACHE_DISABLE", "true", 1);
    scope_free(&scope);
}

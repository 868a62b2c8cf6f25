/* A disk that is full at one chosen call. */
#include "tests/faults/wrap.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_full(void)
{
    if (!faults_due(&faults->writes_until_full))
        return false;
    errno = ENOSPC;
    return true;
}

WRAP(int, mkdir, const char *path, mode_t mode)
{
    return access(path, F_OK) && is_full() ? -1 : real_mkdir(path, mode);
}

WRAP(int, mkostemp, char *pattern, int flags)
{
    return is_full() ? -1 : real_mkostemp(pattern, flags);
}

WRAP(size_t, fwrite, const void *items, size_t size, size_t count, FILE *file)
{
    return real_fwrite(items, size, is_full() ? count / 2 : count, file);
}

WRAP(ssize_t, write, int fd, const void *bytes, size_t length)
{
    return real_write(fd, bytes, fd > STDERR_FILENO && is_full() ? length / 2 : length);
}

WRAP(int, fflush, FILE *file)
{
    return is_full() ? EOF : real_fflush(file);
}

WRAP(int, fsync, int fd)
{
    return is_full() ? -1 : real_fsync(fd);
}

WRAP(int, rename, const char *from, const char *to)
{
    return is_full() ? -1 : real_rename(from, to);
}

WRAP(int, link, const char *from, const char *to)
{
    return is_full() ? -1 : real_link(from, to);
}

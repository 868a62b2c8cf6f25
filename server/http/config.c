#include "server/http/config.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

char *config_file(Scope *scope, const char *flag, const char *path)
{
    enum { LARGEST = 256 << 10 };
    char *text = scope_alloc(scope, LARGEST + 1);
    FILE *file = fopen(path, "rbe");
    size_t length = file ? fread(text, 1, LARGEST, file) : 0;
    const char *problem = !file || ferror(file) ? strerror(errno)
                          : length == LARGEST   ? "it is too large"
                          : strlen(text) != length
                              ? "it must be text in ASCII or UTF-8, not UTF-16 or binary"
                              : NULL;
    if (file)
        fclose(file);
    if (problem)
        scope_fail(scope, ERR_INVALID_REQUEST, "cannot read %s %.200s: %s", flag, path, problem);
    return text + (strncmp(text, "\xef\xbb\xbf", 3) ? 0 : 3);
}

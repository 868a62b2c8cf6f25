#include "tests/server/compiler.h"

#include "tests/support/test.h"

#include <stdlib.h>
#include <sys/stat.h>

void use_own_folders(void)
{
    setenv("XDG_CACHE_HOME", shelf_path("cache"), 1);
    mkdir(shelf_path("temporary"), 0700);
    setenv("TMPDIR", shelf_path("temporary"), 1);
}

const char *compiler_script(const char *commands)
{
    const char *text = FORMAT("#!/bin/sh\n%s\n", commands);
    shelf_write("compiler", text, strlen(text));
    ck_assert_int_eq(chmod(shelf_path("compiler"), 0700), 0);
    return FORMAT("GRADSERVE_CC=%s", shelf_path("compiler"));
}

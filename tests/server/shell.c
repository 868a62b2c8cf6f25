#include "tests/server/shell.h"

#include "engine/base/files.h"
#include "tests/server/shelf.h"
#include "tests/support/test.h"

#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

Outcome shell(const char *command)
{
    const char *folder = shelf_path(".");
    shelf_write_text(".script", command);
    char launcher[] = "unset $(env | grep -o '^GRADSERVE_[A-Z_]*'); cd \"$0\" && PATH=$1:$PATH "
                      "GRADSERVE_DEVICE=gl sh ./.script < /dev/null > .out 2> .err";
    char *arguments[] = {"sh", "-c", launcher, FORMAT("%s", folder), build_path(""), NULL};
    pid_t pid;
    int status;
    ck_assert_int_eq(posix_spawnp(&pid, "sh", NULL, NULL, arguments, environ), 0);
    ck_assert_int_eq(waitpid(pid, &status, 0), pid);
    size_t length;
    return (Outcome){WEXITSTATUS(status), files_read(test_scope, folder, ".out", &length),
                     files_read(test_scope, folder, ".err", &length)};
}

#include "tests/server/shelf.h"

#include "engine/base/files.h"
#include "engine/base/system.h"
#include "tests/support/test.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { TIMEOUT_SECONDS = 120 };

static const char *root;

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status;
    (void)type;
    (void)place;
    return remove(path);
}

static void remove_root(void *unused)
{
    (void)unused;
    nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    root = NULL;
}

const char *shelf_path(const char *relative)
{
    if (!root) {
        root = mkdtemp(build_path("shelf-XXXXXX"));
        ck_assert_ptr_nonnull(root);
        scope_defer(test_scope, remove_root, NULL);
    }
    return FORMAT("%s/%s", root, relative);
}

void shelf_serve(const char *arguments)
{
    start_server(FORMAT("--models %s %s", shelf_path(""), arguments));
}

void shelf_write(const char *relative, const void *bytes, size_t length)
{
    const char *name = relative, *folder = shelf_path("");
    for (const char *slash; (slash = strchr(name, '/')); name = slash + 1) {
        folder = shelf_path(FORMAT("%.*s", (int)(slash - relative), relative));
        mkdir(folder, 0755);
    }
    ck_assert_int_eq(files_replace(test_scope, folder, name, (FileContents){NULL, bytes, length},
                                   &(struct stat){0}),
                     0);
}

void shelf_write_text(const char *relative, const char *text)
{
    shelf_write(relative, requote(text), strlen(text));
}

void shelf_remove(const char *relative)
{
    ck_assert_int_eq(nftw(shelf_path(relative), remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
}

void shelf_write_scaler(const char *folder, float w)
{
    shelf_write(FORMAT("%s/w.bin", folder), &w, sizeof w);
    shelf_write_text(
        FORMAT("%s/model.json", folder),
        "{'modelTopology': {'node': [{'name': 'x', 'op': 'Placeholder', 'attr': {"
        "'dtype': {'type': 'DT_FLOAT'}, 'shape': {'shape': {'dim': [{'size': '-1'}]}}}},"
        "{'name': 'w', 'op': 'Const'}, {'name': 'y', 'op': 'Mul', 'input': ['x', 'w']}]},"
        "'signature': {'inputs': {'in': {'name': 'x:0'}}, 'outputs': {'out': {'name': 'y:0'}}},"
        "'weightsManifest': [{'paths': ['w.bin'],"
        "'weights': [{'name': 'w', 'shape': [], 'dtype': 'float32'}]}]}");
}

Response model_put(const char *name, const char *body)
{
    return http(FORMAT("PUT /v1/models/%s", name), "", body);
}

void model_store(const char *name, const char *body)
{
    Response response = model_put(name, body);
    ck_assert_msg(response.status / 100 == 2, "got %d: %s", response.status, response.body);
}

Response model_post(const char *name, const char *body)
{
    return http(FORMAT("POST /v1/models/%s:run", name), "", body);
}

Response model_run(const char *name, const char *body)
{
    Response response = model_post(name, body);
    ck_assert_msg(response.status == 200, "got %d: %s", response.status, response.body);
    return response;
}

Response await_reply(const char *path, const char *part, bool present)
{
    for (double deadline = system_seconds() + TIMEOUT_SECONDS;; usleep(50000)) {
        Response response = http(FORMAT("GET %s", path), "", "");
        if ((strstr(response.body, requote(part)) != NULL) == present)
            return response;
        ck_assert_msg(system_seconds() < deadline, "waited for %s%s in %s", present ? "" : "no ",
                      part, response.body);
    }
}

void expect_json(Response response, const char *path, const char *json)
{
    Text got = {.scope = test_scope};
    json_print(&got, member(response, path));
    EXPECT(!strcmp(text_string(&got), requote(json)), "%s is %s, not %s", path, got.bytes, json);
}

/* A full disk, under the models and under the kernels. */
#include "engine/base/files.h"
#include "tests/server/shelf.h"
#include "tests/server/traffic.h"
#include "tests/support/test.h"

#include <stdlib.h>
#include <sys/resource.h>

static const char *constant_model(int value)
{
    return FORMAT("{'inputs': {'y': %d}, 'outputs': ['y']}", value);
}

static int served_constant(const char *name)
{
    Response response = model_post(name, "{}");
    return response.status == 404 ? 0 : member_int(response, "outputs/y/data/0");
}

/* The last step, which makes the new file durable, can fail with the file already in place. */
TEST_EACH(a_put_that_fails_at_any_write_leaves_one_whole_model_or_none, 2)
{
    Faults *faults = start_faulty_server(FORMAT("--models %s", shelf_path("")), false);
    for (int step = 1;; step++) {
        const char *name = FORMAT("m%d", step);
        if (row)
            model_store(name, constant_model(1));
        faults->writes_until_full = step;
        Response response = model_put(name, constant_model(2));
        if (faults->writes_until_full > 0) {
            ck_assert(step > 5 && response.status / 100 == 2 && served_constant(name) == 2);
            return;
        }
        expect_refusal(response, 500, "storage_failure", NULL, "No space left");
        int served = served_constant(name);
        EXPECT(served == row || served == 2, "step %d left %d", step, served);
        ck_assert_int_eq(files_list(test_scope, shelf_path(name), ".draft").count, 0);
        ck_assert(served || !files_exist(test_scope, shelf_path(""), name));
    }
}

static int cached_files(void)
{
    return files_list(test_scope, shelf_path(".cache/gradserve"), NULL).count;
}

TEST(a_kernel_that_cannot_be_put_in_the_cache_fails_its_request_alone)
{
    setenv("XDG_CACHE_HOME", shelf_path(".cache"), 1);
    Faults *faults = start_faulty_server("--device cpu", false);
    expect_service();
    const char *body =
        "{'inputs': {'x': -2}, 'nodes': [{'name': 'y', 'op': 'Abs', 'inputs': ['x']}]}";
    int files = cached_files();
    for (int step = 1; step <= 2; step++) {
        faults->writes_until_full = step;
        expect_refusal(http(RUN, "", body), 500, "storage_failure", "", "is full");
        ck_assert_int_eq(cached_files(), files);
        expect_service();
    }
    expect_member(post_run(body), "outputs/y", "2");
}

static void limit_files(rlim_t bytes)
{
    struct rlimit limit;
    ck_assert_int_eq(getrlimit(RLIMIT_FSIZE, &limit), 0);
    limit.rlim_cur = MIN(bytes, limit.rlim_max);
    ck_assert_int_eq(prlimit(server_pid(), RLIMIT_FSIZE, &limit, NULL), 0);
}

/* Here the kernel cuts the writes short, the C compiler's among them. */
TEST(the_real_server_outlasts_files_that_cannot_grow)
{
    setenv("XDG_CACHE_HOME", shelf_path(".cache"), 1);
    shelf_serve("--device cpu");
    model_store("m", constant_model(1));
    int files = cached_files();
    limit_files(10);
    expect_refusal(model_put("m", constant_model(2)), 500, "storage_failure", NULL, NULL);
    limit_files(12000); /* room for a kernel's source, but not for its library */
    ck_assert_int_eq(http(RUN, "", negation_of("7")).status, 500);
    ck_assert_int_eq(cached_files(), files);
    ck_assert_int_eq(served_constant("m"), 1);
    limit_files(RLIM_INFINITY);
    expect_service();
    model_store("m", constant_model(2));
}

/* What the server does around calls of LAPACK: devices, limits, threads and stored models. */
#include "engine/base/files.h"
#include "tests/server/shelf.h"
#include "tests/support/test.h"

#include <stdlib.h>

#define INVERSE                                                                                    \
    "{'inputs': {'x': [[2, 0], [0, 4]]}, 'nodes': [{'name': 'y', 'op': 'Inverse', 'inputs': "      \
    "['x']}]}"

/* The op applied to a matrix of this side that the server makes itself. */
static const char *on_large_matrix(const char *op, int side, const char *fields)
{
    return FORMAT("{'inputs': {'one': 1}, 'nodes': [{'name': 'ones', 'op': 'BroadcastTo', "
                  "'inputs': ['one'], 'attrs': {'shape': [%d]}}, {'name': 'x', 'op': 'Diag', "
                  "'inputs': ['ones']}, {'name': 'f', 'op': '%s', 'inputs': ['x']}, "
                  "{'name': 'y', 'op': 'Sum', 'inputs': ['f']}]%s}",
                  side, op, fields);
}

TEST_EACH(gles_alone_refuses_a_factorisation_that_the_reply_needs, 2)
{
    start_server(row ? "--device gl --compile auto" : "--device gl --compile wait");
    expect_refusal(http("POST /v1/run", "", INVERSE), 400, "invalid_request", NULL,
                   "\"y\" factorises or solves with a matrix, and GLES has no LAPACK; --device "
                   "auto or cpu runs it");
    expect_member(post_run(on_large_matrix("Cholesky", 2, ", 'outputs': ['x']")), "outputs/x",
                  "[[1, 0], [0, 1]]");
}

TEST(a_huge_matrix_is_refused_before_any_work)
{
    start_server("--device cpu --max-flops 1e12");
    expect_refusal(http("POST /v1/run", "", on_large_matrix("Cholesky", 30000, "")), 413,
                   "limit_exceeded", NULL, "--max-memory");
    expect_refusal(http("POST /v1/run", "", on_large_matrix("Eigh", 6000, "")), 413,
                   "limit_exceeded", NULL, "--max-flops");
}

/* The matrix takes 16 MiB, its factor as much, and the eigensolver twice that beside them. */
TEST(the_eigensolvers_working_memory_counts_against_the_limit)
{
    start_server("--device cpu --max-memory 48");
    post_run(on_large_matrix("Cholesky", 2048, ", 'dryRun': true"));
    expect_refusal(http("POST /v1/run", "", on_large_matrix("Eigh", 2048, "")), 413,
                   "limit_exceeded", NULL, "--max-memory");
}

/* The call is reckoned at over 3 seconds, so only a refusal beforehand has these words. */
TEST(a_call_that_cannot_end_by_the_deadline_is_not_begun)
{
    start_server("--device cpu --compile never");
    expect_refusal(http("POST /v1/run", "", on_large_matrix("Eigh", 6000, ", 'timeoutMs': 3000")),
                   504, "deadline", NULL, "matrices of 6000 rows");
}

static int server_threads(void)
{
    return files_list(test_scope, FORMAT("/proc/%d/task", server_pid()), NULL).count;
}

TEST(openblas_starts_no_threads_whatever_the_environment_says)
{
    setenv("OPENBLAS_NUM_THREADS", "4", true);
    start_server("--device cpu --compile never");
    post_run(on_large_matrix("Neg", 300, ""));
    int before = server_threads();
    expect_member(post_run(on_large_matrix("Cholesky", 300, "")), "outputs/y", "300");
    ck_assert(before > 0 && server_threads() <= before);
}

TEST(a_stored_model_factorises_its_weights_once)
{
    shelf_serve("--device cpu");
    model_store("m", "{'inputs': {'b': {'dtype': 'float32', 'shape': [2]}, 'a': [[0, 2], [4, 0]]}, "
                     "'nodes': [{'name': 'x', 'op': 'Solve', 'inputs': ['a', 'b']}]}");
    shelf_serve("--device cpu");
    Response response = model_run("m", "{'inputs': {'b': [2, 8]}, 'profile': true, "
                                       "'gradients': {'of': 'x', 'wrt': 'a'}}");
    expect_member(response, "outputs/x", "[2, 1]");
    expect_member(response, "gradients/a", "[[-1, -0.5], [-0.5, -0.25]]");
    ck_assert(strstr(response.body, "\"solve\"") && !strstr(response.body, "\"lu\""));
}

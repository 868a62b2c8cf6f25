/* A query may come as structs, with no text. Its plan is then cached by what it holds. */
#include "engine/plan/key.h"
#include "tests/support/runner.h"
#include "tests/support/test.h"

#define NODE(inputs, attrs)                                                                        \
    "'nodes': [{'name': 'y', 'op': 'Pad', 'inputs': [" inputs "], 'attrs': {" attrs "}}]"

// clang-format off
static const char *const QUERIES[] = {
    "", "'dryRun': true", "'profile': true", "'encoding': 'b64'", "'timeoutMs': 1", "'timeoutMs': 2",
    "'outputs': []", "'outputs': ['a', 'b']", "'outputs': ['ab']", "'outputs': ['a', '']",
    "'gradients': {'of': 'a', 'wrt': 'b'}", "'gradients': {'of': 'b', 'wrt': 'a'}", "'gradients': {'of': 'a', 'dy': 'b'}",
    "'iterate': {}", "'iterate': {'steps': 2}", "'iterate': {'until': 'a'}", "'iterate': {'trace': 'a'}",
    "'iterate': {'carry': {'a': 'b'}}", "'iterate': {'carry': {'a': 'c'}}", "'iterate': {'carry': {'c': 'b'}}",
    "'nodes': [{'name': 'z', 'op': 'Pad'}]", "'nodes': [{'name': 'y', 'op': 'Abs'}]",
    NODE("", ""), NODE("'a'", ""), NODE("1", ""), NODE("2", ""), NODE("true", ""), NODE("[1]", ""), NODE("[[1]]", ""),
    NODE("", "'a': 1"), NODE("", "'b': 1"), NODE("", "'a': 2"), NODE("", "'a': true"), NODE("", "'a': '1'"), NODE("", "'a': '2'"),
    NODE("", "'a': [1, 2]"), NODE("", "'a': [1, 3]"), NODE("", "'a': [[1, 2]]"), NODE("", "'a': ['x']"), NODE("", "'a': ['y']"),
};
// clang-format on

static LruKey key_of(const char *fields)
{
    return plan_key(test_scope, &(Request){.query = query_from_json(
                                               test_scope, requote(FORMAT("{%s}", fields)))});
}

TEST(keys_are_equal_exactly_if_their_queries_are)
{
    for (int i = 0; i < COUNT_OF(QUERIES); i++) {
        for (int k = 0; k <= i; k++) {
            LruKey a = key_of(QUERIES[i]), b = key_of(QUERIES[k]);
            EXPECT((a.length == b.length && !memcmp(a.bytes, b.bytes, a.length)) == (i == k),
                   "{%s} and {%s}", QUERIES[i], QUERIES[k]);
        }
    }
}

TEST_EACH(a_typed_query_runs_and_is_planned_once, BOTH_DEVICES)
{
    Engine *engine = use_engine(row);
    Input x = {tensor_from("[[1, 2], [3, 4]]"), .name = "x"};
    NodeSpec sum = {"y",
                    op_named(test_scope, "Sum"),
                    {&(NodeInput){0, "x"}, 1},
                    {&(Attr){"axis", {VALUE_NUMBER, .number = 1}}, 1}};
    Request request = {&x, 1, .query = &(Query){{&sum, 1}}};
    ck_assert_ptr_null(engine_prepare_cached(engine, test_scope, &request));
    Job *job = engine_prepare(engine, test_scope, &request);
    run_together(&job, 1);
    ck_assert_int_eq(job->error.code, ERR_NONE);
    expect_tensor("y", job->reply.results->tensor, tensor_from("[3, 7]"), EXACTLY);
    ck_assert_ptr_nonnull(engine_prepare_cached(engine, test_scope, &request));
    ck_assert_int_eq(engine_plans_compiled(engine), 1);
}

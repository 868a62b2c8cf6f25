#include "engine/base/budget.h"
#include "engine/base/table.h"
#include "tests/support/random.h"
#include "tests/support/test.h"

TEST(allocations_are_aligned_zeroed_and_apart)
{
    enum { COUNT = 500 };
    unsigned char *blocks[COUNT];
    size_t sizes[COUNT];
    for (int i = 0; i < COUNT; i++) {
        sizes[i] = (size_t)random_int(0, 1 << random_int(0, 19));
        blocks[i] = scope_alloc(test_scope, sizes[i]);
        ck_assert_uint_eq((uintptr_t)blocks[i] % 16, 0);
        for (size_t k = 0; k < sizes[i]; k++)
            EXPECT(blocks[i][k] == 0, "block %d is not zeroed", i);
        memset(blocks[i], 1 + i % 255, sizes[i]);
    }
    for (int i = 0; i < COUNT; i++)
        for (size_t k = 0; k < sizes[i]; k++)
            EXPECT(blocks[i][k] == 1 + i % 255, "block %d was overwritten", i);
}

TEST(a_list_keeps_its_items_as_it_grows)
{
    LIST(int) list = {0};
    for (int i = 0; i < 1000; i++)
        PUSH(test_scope, list, 3 * i);
    ck_assert_int_eq(list.count, 1000);
    for (int i = 0; i < list.count; i++)
        ck_assert_int_eq(list.at[i], 3L * i);
}

static void refuse(void *scope)
{
    scope_fail(scope, ERR_CYCLE, "%d is too %s", 7, "many");
}

TEST(a_failure_carries_its_message_and_an_escaped_json_pointer)
{
    Scope scope = {0};
    scope.at = path_key(&scope, path_index(&scope, path_key(&scope, NULL, "nodes"), 12), "a/b~c");
    ck_assert(!scope_try(&scope, refuse, &scope));
    scope_free(&scope);
    expect_error("refuse", &scope.error, ERR_CYCLE, "/nodes/12/a~1b~0c", "7 is too many");
}

TEST(an_overlong_path_is_cut_short)
{
    Scope scope = {.at = path_key(test_scope, NULL, FORMAT("%01000d", 0))};
    ck_assert(!scope_try(&scope, refuse, &scope));
    ck_assert_uint_eq(strlen(scope.error.path), sizeof scope.error.path - 1);
}

TEST(a_child_fails_its_parent_and_the_outer_exit_comes_back)
{
    jmp_buf *outer = test_scope->exit;
    ck_assert(!scope_try(test_scope, refuse, scope_child(scope_child(test_scope))));
    ck_assert_int_eq(test_scope->error.code, ERR_CYCLE);
    ck_assert_ptr_eq(test_scope->exit, outer);
}

static Text cleaned;

static void clean(void *name)
{
    text_add(&cleaned, name);
}

TEST(cleanups_run_once_each_and_the_newest_first)
{
    cleaned.scope = test_scope;
    Scope scope = {0};
    scope_defer(&scope, clean, "a");
    Scope *early = scope_child(&scope);
    scope_defer(early, clean, "b");
    scope_defer(scope_child(&scope), clean, "c");
    scope_defer(&scope, clean, "d");
    scope_free(early);
    scope_free(&scope);
    scope_free(&scope);
    ck_assert_str_eq(text_string(&cleaned), "bdca");
    ck_assert_uint_eq(scope.bytes, 0);
}

static void take_a_mebibyte(void *scope)
{
    scope_reserve(scope, 1 << 20);
}

static void take_too_much(void *scope)
{
    scope_reserve(scope, SIZE_MAX);
}

TEST(the_budget_tells_what_never_fits_from_what_does_not_fit_now)
{
    size_t before = budget_used();
    budget_set_limit(before + (3 << 19));
    Scope first = {0}, second = {0};
    ck_assert(scope_try(&first, take_a_mebibyte, &first));
    ck_assert(!scope_try(&second, take_a_mebibyte, &second));
    ck_assert_int_eq(second.error.code, ERR_UNAVAILABLE);
    ck_assert(!scope_try(&second, take_too_much, &second));
    ck_assert_int_eq(second.error.code, ERR_LIMIT_EXCEEDED);
    budget_set_limit(3 << 19);
    ck_assert(!scope_try(&first, take_a_mebibyte, scope_child(&first)));
    ck_assert_int_eq(first.error.code, ERR_LIMIT_EXCEEDED);
    scope_free(&first);
    scope_free(&second);
    ck_assert_uint_eq(budget_used(), before);
}

typedef struct {
    Text text;
    LIST(int) list;
    Table table;
} Growing;

static void grow_text(void *growing)
{
    text_room(&((Growing *)growing)->text, 2 << 20);
}

static void grow_list(void *argument)
{
    Growing *growing = argument;
    for (;;)
        PUSH(growing->text.scope, growing->list, 1);
}

static void grow_table(void *argument)
{
    Table *table = &((Growing *)argument)->table;
    for (size_t key = 0;; key++)
        table_entry(table, &key, sizeof key)->value = table;
}

TEST(a_failed_allocation_leaves_a_text_a_list_and_a_table_as_they_were)
{
    Scope scope = {0};
    Growing growing = {{&scope}, .table.scope = &scope};
    budget_set_limit(budget_used() + (1 << 20));
    ck_assert(!scope_try(&scope, grow_text, &growing));
    ck_assert_uint_eq(growing.text.capacity, 0);
    ck_assert(!scope_try(&scope, grow_list, &growing));
    ck_assert_int_eq(growing.list.capacity, growing.list.count);
    scope_free(&scope);
    ck_assert(!scope_try(&scope, grow_table, &growing));
    for (size_t key = 0; key < growing.table.count; key++)
        EXPECT(table_get(&growing.table, &key, sizeof key), "the key %zu is lost", key);
    scope_free(&scope);
}

static int calls, deferrals;

static void count_call(void *unused)
{
    (void)unused;
    calls++;
}

static void defer_without_end(void *scope)
{
    for (;;) {
        deferrals++;
        scope_defer(scope, count_call, NULL);
    }
}

TEST(no_cleanup_is_lost_when_deferring_fails_again_and_again)
{
    Scope scope = {0};
    budget_set_limit(budget_used());
    for (int i = 0; i < 3; i++)
        ck_assert(!scope_try(&scope, defer_without_end, &scope));
    scope_free(&scope);
    ck_assert_int_eq(calls, deferrals);
}

TEST(a_failure_in_a_model_carries_its_node_apart_from_its_cause)
{
    Scope scope = {.within = {"in the layer \"a\": \"b\"", "a\": \"b"}};
    ck_assert(!scope_try(&scope, refuse, &scope));
    ck_assert_str_eq(scope.error.node, "a\": \"b");
    ck_assert_str_eq(scope.error.message + scope.error.cause, "7 is too many");
}

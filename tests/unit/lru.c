#include "engine/base/lru.h"
#include "tests/support/test.h"

static Text dropped;

static void drop(void *name)
{
    text_add(&dropped, name);
}

static Lru *create(size_t budget)
{
    dropped = (Text){.scope = test_scope};
    return lru_create(budget, drop);
}

static void put(Lru *lru, char *name, size_t cost)
{
    ck_assert(lru_put(lru, lru_key(name, strlen(name)), name, cost));
}

static const char *get(Lru *lru, const char *name)
{
    return lru_get(lru, lru_key(name, strlen(name)));
}

TEST(the_value_used_longest_ago_goes_first)
{
    Lru *lru = create(3);
    put(lru, "a", 1);
    put(lru, "b", 1);
    put(lru, "c", 1);
    ck_assert_pstr_eq(get(lru, "a"), "a");
    put(lru, "d", 2);
    ck_assert_str_eq(text_string(&dropped), "bc");
    ck_assert_ptr_null(get(lru, "b"));
    lru_destroy(lru);
    ck_assert_str_eq(text_string(&dropped), "bcad");
}

TEST(a_value_past_the_budget_stays_alone_until_the_next)
{
    Lru *lru = create(3);
    put(lru, "a", 1);
    put(lru, "b", 10);
    ck_assert_pstr_eq(get(lru, "b"), "b");
    put(lru, "c", 0);
    ck_assert_str_eq(text_string(&dropped), "ab");
    lru_destroy(lru);
    ck_assert_str_eq(text_string(&dropped), "abc");
}

TEST(keys_with_one_hash_are_told_apart_by_their_bytes)
{
    Lru *lru = create(10);
    ck_assert(lru_put(lru, (LruKey){"ab", 2, 7}, "first", 1));
    ck_assert(lru_put(lru, (LruKey){"ac", 2, 7}, "second", 1));
    ck_assert_pstr_eq(lru_get(lru, (LruKey){"ab", 2, 7}), "first");
    ck_assert_pstr_eq(lru_get(lru, (LruKey){"ac", 2, 7}), "second");
    ck_assert_ptr_null(lru_get(lru, (LruKey){"ab", 1, 7}));
    lru_destroy(lru);
}

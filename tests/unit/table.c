#include "engine/base/table.h"
#include "tests/support/test.h"

TEST(a_table_finds_every_key_after_growing_and_no_other)
{
    enum { COUNT = 5000 };
    static char values[COUNT];
    Table table = {.scope = test_scope};
    ck_assert_ptr_null(table_get(&table, "a", 1));
    for (int key = 0; key < COUNT; key++)
        table_entry(&table, &key, sizeof key)->value = &values[key];
    for (int key = 0; key < 2 * COUNT; key++)
        EXPECT(table_get(&table, &key, sizeof key) == (key < COUNT ? &values[key] : NULL), "key %d",
               key);
    ck_assert_uint_eq(table.count, COUNT);
}

TEST(keys_are_bytes_so_length_and_nul_count)
{
    static const char key[] = "a\0\0";
    char values[sizeof key];
    Table table = {.scope = test_scope};
    for (size_t length = 0; length < sizeof key; length++) {
        TableEntry *entry = table_entry(&table, key, length);
        ck_assert_ptr_null(entry->value);
        entry->value = &values[length];
    }
    for (size_t length = 0; length < sizeof key; length++)
        ck_assert_ptr_eq(table_entry(&table, key, length)->value, &values[length]);
    ck_assert_uint_eq(table.count, sizeof key);
}

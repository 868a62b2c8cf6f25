/* The rules off loopback, which a test could meet over HTTP only by opening a port to others. */
#include "server/http/access.h"
#include "tests/support/test.h"

static void call_without_key(void *access)
{
    access_check_origin(access, test_scope, "service.example", "https://page.example");
    access_check_key(access, test_scope, NULL);
}

TEST(off_loopback_a_fresh_key_is_made_up_and_needed)
{
    Access access, other;
    access_init(&access, test_scope, &(HttpConfig){0}, false);
    access_init(&other, test_scope, &(HttpConfig){0}, false);
    ck_assert_uint_eq(strlen(access.keys->full), 32);
    ck_assert_str_ne(access.keys->full, other.keys->full);
    access_check_key(&access, test_scope, FORMAT("Bearer %s", access.keys->full));
    ck_assert(!scope_try(test_scope, call_without_key, &access));
    ck_assert_int_eq(test_scope->error.code, ERR_UNAUTHORIZED);
}

TEST(behind_a_gateway_neither_key_nor_host_is_checked)
{
    Access access;
    access_init(&access, test_scope, &(HttpConfig){.no_auth = true}, false);
    ck_assert(scope_try(test_scope, call_without_key, &access));
}

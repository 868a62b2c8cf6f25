/* Flags and their environment variables. */
#include "server/cli/options.h"
#include "engine/base/system.h"
#include "tests/server/client.h"
#include "tests/support/test.h"

TEST(a_command_line_that_starts_no_server_says_why)
{
    static const struct {
        const char *arguments;
        int status;
        const char *printed;
    } rows[] = {
        {"--help", 0, "--port N"},
        {"GRADSERVE_PORT=x --help", 0, "GRADSERVE_API_KEY"},
        {"--version", 0, "gradserve " GRADSERVE_VERSION},
        {"--list-devices", 0, "gl:0"},
        {"--prot 1", 2, "the nearest is --port"},
        {"--port", 2, "--port needs a value"},
        {"--port=65536", 2, "from 0 to 65535, not 65536"},
        {"--workers 1.5", 2, "whole number"},
        {"GRADSERVE_MAX_BODY=big", 2, "GRADSERVE_MAX_BODY must be"},
        {"GRADSERVE_NO_AUTH=maybe", 2, "true or false"},
        {"--log-format xml", 2, "must be one of text|json"},
        {"--max-wait 0", 2, "must be a number from 0.001"},
        {"--port 0 --device tpu", 1, "\"tpu\""},
        {"--port 0 --device gl:99", 1, "no device gl:99"},
    };
    for (int i = 0; i < COUNT_OF(rows); i++) {
        const char *printed;
        int status = run_binary(rows[i].arguments, &printed);
        EXPECT(status == rows[i].status && strstr(printed, rows[i].printed), "%s gave %d: %s",
               rows[i].arguments, status, printed);
    }
}

/* start_server() sets GRADSERVE_WORKERS to 1. */
TEST_EACH(a_variable_sets_an_option_and_a_flag_wins_over_it, 2)
{
    start_server(row ? "--device gl:0 --workers=3" : "--device gl:0");
    ck_assert_int_eq(member_int(get("/v1/devices"), "devices/0/workers"), row ? 3 : 1);
}

TEST(the_defaults_fit_the_memory_but_a_flag_stands)
{
    Options plain = options_read(1, (char *[]){"gradserve", NULL});
    ck_assert_int_eq(plain.max_host_memory, system_memory() / 8 * 5);
    Options small =
        options_read(3, (char *[]){"gradserve", "--plan-cache=500", "--max-host-memory=100", NULL});
    ck_assert_int_eq(small.http.max_bodies, 50 << 20);
    ck_assert_int_eq(small.max_model_memory, 40 << 20);
    ck_assert_int_eq(small.engine.weight_cache, 40 << 20);
    ck_assert_int_eq(small.http.max_connections, 100);
    ck_assert_int_eq(small.engine.plan_cache, 500 << 20);
}

#include "tests/graphs/requests.h"

#include "tests/support/test.h"

static void check_request(const RequestRow *row)
{
    const Reply *reply = try_request(
        FORMAT("{'inputs': {%s}, 'nodes': [%s], %s}", row->inputs, row->nodes, row->fields));
    expect_error(row->what, &test_scope->error, row->error, row->path, NULL);
    if (!reply || row->error)
        return;
    int count = 0;
    while (count < COUNT_OF(row->wanted) && row->wanted[count])
        count++;
    EXPECT(reply->steps == row->steps && reply->result_count == count,
           "%s: %d steps and %d results", row->what, reply->steps, reply->result_count);
    for (int i = 0; i < MIN(count, reply->result_count); i++) {
        Tensor wanted = tensor_from(row->wanted[i]);
        expect_tensor(FORMAT("%s, result %d (%s)", row->what, i, engine_label()),
                      reply->results[i].tensor, wanted,
                      wanted.dtype == DT_FLOAT64 ? (Tolerance){1e-15} : TO_ROUNDING);
    }
}

void expect_requests(const RequestRow *rows, int count)
{
    for (int i = 0; i < 2 * count; i++)
        check_request(&rows[i / 2]);
}

/* A tensor in any form, or an image file as it is. What is read must survive being written. */
#include "server/codec/image.h"
#include "server/codec/pictures.h"
#include "server/codec/tensor_read.h"
#include "server/codec/tensor_write.h"
#include "tests/fuzz/fuzz.h"

#include <math.h>
#include <string.h>

typedef struct {
    Scope *scope;
    const Tensor *tensor;
    bool base64;
} RoundTrip;

static void go_round(void *argument)
{
    const RoundTrip *trip = argument;
    const Tensor *sent = trip->tensor;
    Text json = {.scope = trip->scope};
    tensor_write(&json, sent, trip->base64);
    if (json.length > tensor_write_bound(sent, trip->base64))
        fuzz_fail("a tensor took %zu bytes, which is past its bound", json.length);
    memset(text_room(&json, SCANNER_PADDING), 0, SCANNER_PADDING);
    Scanner s = scanner_create(trip->scope, json.bytes, json.length);
    Tensor back = tensor_read(&s, NULL, (Expected){0}).tensor;
    DType part = dtype_part(sent->dtype);
    bool same = back.dtype == (sent->dtype == DT_UINT8 ? DT_INT32 : sent->dtype) &&
                shape_equal(&back.shape, &sent->shape);
    for (size_t i = 0, count = tensor_words(sent) / dtype_words(part); same && i < count; i++)
        same = element_get(part, back.data, i).bits == element_get(part, sent->data, i).bits ||
               (isnan(element_number(part, back.data, i)) &&
                isnan(element_number(part, sent->data, i)));
    if (!same)
        fuzz_fail("a tensor changed on its way through %.500s", json.bytes);
}

static void check_round_trips(Scope *scope, const Tensor *tensor)
{
    enum { MOST_WORDS = 1 << 12 };
    for (int base64 = 0; base64 < 2 && tensor->data && tensor_words(tensor) <= MOST_WORDS; base64++)
        if (!scope_try(scope, go_round, &(RoundTrip){scope, tensor, base64}))
            fuzz_fail("a tensor that was written cannot be read: %s", scope->error.message);
}

void fuzz_tensor(const Trial *trial)
{
    static const TensorSpec specs[] = {{"x", NULL, DT_INT32, {4, {-1, 5, 4, 1}}},
                                       {"x", NULL, DT_FLOAT32, {4, {1, 3, -1, 6}}},
                                       {"x", NULL, DT_UINT8, {1, {-1}}}};
    Scope *scope = trial->scope;
    if (*trial->bytes == '\x89' || *trial->bytes == '\xff') {
        image_read(scope, (const uint8_t *)trial->bytes, trial->length,
                   &(ImageOptions){.height = 3, .width = 5, .channels = 4, .high = 1},
                   &(int64_t){0});
        return;
    }
    size_t choice = trial->length % (COUNT_OF(specs) + 2);
    Expected expected = {choice < COUNT_OF(specs) ? &specs[choice] : NULL, choice % 2};
    Scanner s = scanner_create(scope, trial->bytes, trial->length);
    Input input = tensor_read(&s, NULL, expected);
    if (pictures_are_pending(&input))
        input.tensor = pictures_decode(scope, &input, &(int64_t){0});
    scan_end(&s);
    check_round_trips(scope, &input.tensor);
    for (int dtype = DT_FLOAT64; input.reread && input.tensor.data && dtype >= DT_BOOL; dtype--)
        check_round_trips(scope, &(Tensor){dtype, input.tensor.shape,
                                           (Word *)input.reread(scope, &input, dtype)});
}

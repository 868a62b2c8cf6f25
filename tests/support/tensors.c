#include "tests/support/tensors.h"

#include "server/codec/tensor_read.h"
#include "server/codec/tensor_write.h"
#include "tests/support/test.h"

#include <math.h>

Tensor tensor_from(const char *json)
{
    Scanner scanner = scanner_create(test_scope, requote(json), strlen(json));
    Input input = tensor_read(&scanner, NULL, (Expected){0});
    Tensor tensor =
        tensor_is_deferred(&input) ? tensor_decode(&input, &(int64_t){0}) : input.tensor;
    scan_end(&scanner);
    return tensor;
}

const char *tensor_json(const Tensor *tensor, bool base64)
{
    Text json = {.scope = test_scope};
    tensor_write(&json, tensor, base64);
    return text_string(&json);
}

Tensor tensor_zeros(DType dtype, Shape shape)
{
    Tensor tensor = {dtype, shape, NULL};
    tensor.data = NEW(test_scope, Word, tensor_words(&tensor));
    return tensor;
}

double tensor_at(const Tensor *tensor, size_t i)
{
    return tensor->dtype >= DT_FLOAT32 ? (double)tensor->data[i].f : (double)tensor->data[i].i;
}

Tolerance relative_to_largest(const Tensor *tensor, double fraction)
{
    double largest = 1;
    for (size_t i = 0, count = tensor_words(tensor); i < count; i++)
        largest = fmax(largest, fabs(tensor_at(tensor, i)));
    return (Tolerance){.absolute = fraction * largest};
}

static bool is_close(double got, double wanted, Tolerance tolerance)
{
    if (!isfinite(wanted))
        return isnan(wanted) ? isnan(got) : got == wanted;
    return fabs(got - wanted) <= tolerance.absolute + tolerance.relative * fabs(wanted);
}

bool expect_tensor(const char *label, Tensor got, Tensor wanted, Tolerance tolerance)
{
    if (!EXPECT(got.dtype == wanted.dtype && shape_equal(&got.shape, &wanted.shape),
                "%s: got %s %s, wanted %s %s", label, dtype_name(got.dtype),
                shape_text(test_scope, &got.shape), dtype_name(wanted.dtype),
                shape_text(test_scope, &wanted.shape)))
        return false;
    if (wanted.dtype < DT_FLOAT32)
        tolerance = EXACTLY;
    for (size_t i = 0, count = tensor_words(&wanted); i < count; i++)
        if (!EXPECT(is_close(tensor_at(&got, i), tensor_at(&wanted, i), tolerance),
                    "%s: element %zu is %.10g, wanted %.10g", label, i, tensor_at(&got, i),
                    tensor_at(&wanted, i)))
            return false;
    return true;
}

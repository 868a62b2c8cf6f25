#include "tests/support/tensors.h"

#include "server/codec/pictures.h"
#include "server/codec/tensor_read.h"
#include "server/codec/tensor_write.h"
#include "tests/support/test.h"

#include <math.h>

Tensor tensor_from(const char *json)
{
    Scanner scanner = scanner_create(test_scope, requote(json), strlen(json));
    Input input = tensor_read(&scanner, NULL, (Expected){0});
    if (input.reread) /* as the engine would */
        input.tensor = (Tensor){DT_FLOAT32, input.tensor.shape,
                                (Word *)input_data(test_scope, &input, DT_FLOAT32)};
    Tensor tensor = pictures_are_pending(&input)
                        ? pictures_decode(test_scope, &input, &(int64_t){0})
                        : input.tensor;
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
    return (double)element_number(dtype_part(tensor->dtype), tensor->data, i);
}

size_t tensor_numbers(const Tensor *tensor)
{
    return tensor_words(tensor) / dtype_words(dtype_part(tensor->dtype));
}

Tolerance relative_to_largest(const Tensor *tensor, double fraction)
{
    double largest = 1;
    for (size_t i = 0, count = tensor_numbers(tensor); i < count; i++)
        largest = fmax(largest, fabs(tensor_at(tensor, i)));
    return (Tolerance){.absolute = fraction * largest};
}

static bool is_close(Number got, Number wanted, Tolerance tolerance)
{
    if (!isfinite(wanted))
        return isnan(wanted) ? isnan(got) : got == wanted;
    return fabsl(got - wanted) <= tolerance.absolute + tolerance.relative * fabsl(wanted);
}

bool expect_tensor(const char *label, Tensor got, Tensor wanted, Tolerance tolerance)
{
    if (!EXPECT(got.dtype == wanted.dtype && shape_equal(&got.shape, &wanted.shape),
                "%s: got %s %s, wanted %s %s", label, dtype_name(got.dtype),
                shape_text(test_scope, &got.shape), dtype_name(wanted.dtype),
                shape_text(test_scope, &wanted.shape)))
        return false;
    DType part = dtype_part(wanted.dtype);
    if (!dtype_is_float(part))
        tolerance = EXACTLY;
    for (size_t i = 0, count = tensor_numbers(&wanted); i < count; i++) {
        Number a = element_number(part, got.data, i), b = element_number(part, wanted.data, i);
        if (!EXPECT(is_close(a, b, tolerance), "%s: element %zu is %.20Lg, wanted %.20Lg", label, i,
                    a, b))
            return false;
    }
    return true;
}

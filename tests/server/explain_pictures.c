/* :explain on pictures: Grad-CAM's layer, files as bodies, and heat maps. */
#include "engine/base/base64.h"
#include "server/codec/image.h"
#include "tests/server/onnx_file.h"
#include "tests/server/pictures.h"
#include "tests/support/test.h"

/* Both turn a grey picture of 2 by 2 into the channels relu(x) and relu(-x), whose means give the
 * scores [first + 2 second, -first]. */
#define CHANNELS_LAST                                                                              \
    "{'inputs': {'x': {'shape': [-1, 2, 2, 1]}, 'filter': [[[[1, -1]]]], 'w': [[1, -1], [2, 0]]}," \
    "'labels': ['é\\n', 'b'], 'nodes': ["                                                         \
    "{'name': 'conv', 'op': 'Conv2D', 'inputs': ['x', 'filter'], 'attrs': {'pad': 'same'}},"       \
    "{'name': 'last', 'op': 'Relu', 'inputs': ['conv']},"                                          \
    "{'name': 'means', 'op': 'Mean', 'inputs': ['last'], 'attrs': {'axis': [1, 2]}},"              \
    "{'name': 'y', 'op': 'MatMul', 'inputs': ['means', 'w']}]}"
#define CHANNELS_FIRST(layers)                                                                     \
    "input x -1 1 2 2; weight w 2 2 = 1 -1 2 0;" layers                                            \
    "GlobalAveragePool pooled last; Flatten means pooled; MatMul y means w; output y"

static const char *const ONNX_MODELS[] = {
    CHANNELS_FIRST("weight f 2 1 1 1 = 1 -1; Conv conv x f; Relu last conv;"),
    CHANNELS_FIRST("weight f 1 1 1 1 = 1; Conv conv x f; Neg minus conv; Relu a conv;"
                   "Relu b minus; Concat last a b axis=1;"),
    /* The last convolution reads the layer through two transpositions, which cancel. */
    CHANNELS_FIRST("weight f 2 1 1 1 = 1 -1; Conv first x f; Relu conv first;"
                   "weight same 2 2 1 1 = 1 0 0 1; Conv last conv same;"),
};

static Response explain(const char *fields)
{
    Response response = http("POST /v1/models/m:explain", "", FORMAT("{%s}", fields));
    ck_assert_msg(response.status == 200, "%s", response.body);
    return response;
}

static void expect_grad_cam(const char *pixels)
{
    const char *fields = FORMAT("'inputs': {'x': %s}, 'method': 'grad_cam'", pixels);
    Response response = explain(fields);
    expect_json(response, "layer", "'last'");
    expect_member(response, "attributions/last", "[[[1, 4], [0, 2]]]");
    expect_member(explain(FORMAT("%s, 'target': 1", fields)), "attributions/last",
                  "[[[0, 0], [0, 0]]]");
}

TEST_EACH(grad_cam_finds_the_last_layer_with_either_order_of_channels, 2)
{
    shelf_serve(row ? "--device gl" : "--compile never");
    model_store("m", CHANNELS_LAST);
    expect_grad_cam(SHAPED((1, 2, 2, 1), 4, -8, 0, 8));
    for (int i = 0; i < (row ? 1 : COUNT_OF(ONNX_MODELS)); i++) {
        ck_assert_int_eq(onnx_put("m", onnx_file(ONNX_MODELS[i])).status, 200);
        expect_grad_cam(SHAPED((1, 1, 2, 2), 4, -8, 0, 8));
    }
}

TEST(grad_cam_takes_any_layer_that_it_is_given)
{
    shelf_serve("--compile never");
    onnx_put("m", onnx_file(ONNX_MODELS[2]));
    const char *fields =
        "'inputs': {'x': " SHAPED((1, 1, 2, 2), 4, -8, 0, 8) "}, 'method': 'grad_cam'";
    expect_member(explain(FORMAT("%s, 'layer': 'conv'", fields)), "attributions/conv",
                  "[[[1, 4], [0, 2]]]");
    expect_refusal(
        http("POST /v1/models/m:explain", "", FORMAT("{%s, 'layer': 'last', 'of': 'w'}", fields)),
        400, "invalid_request", "/layer", "no gradient");
}

/* A picture of 8 by 4 in which only the upper right quarter of the middle square is lit. */
static Text lit_corner(void)
{
    static const char rows[] = "\0\0\0\0\xff\xff\0\0"
                               "\0\0\0\0\xff\xff\0\0"
                               "\0\0\0\0\0\0\0\0"
                               "\0\0\0\0\0\0\0\0";
    return png_file((PngSpec){8, 4, 8, PNG_COLOR_TYPE_GRAY, rows});
}

static Response post_file(const char *arguments, const char *accept, Text file)
{
    Response response = http_bytes(FORMAT("POST /v1/models/m:explain%s", arguments),
                                   FORMAT("Accept: %s\r\n", accept), file.bytes, file.length);
    response.json = *response.body == '{' ? json_parse(test_scope, response.body) : NULL;
    return response;
}

static Tensor pixels_of(const void *png, size_t length)
{
    return image_read(test_scope, png, length, &PLAIN_IMAGE, &(int64_t){0});
}

/* How much redder than grey. */
static double heat_at(const Tensor *pixels, int y, int x)
{
    size_t at = 3 * (size_t)(y * pixels->shape.dim[2] + x);
    return tensor_at(pixels, at) - tensor_at(pixels, at + 2);
}

TEST(a_file_is_the_models_picture_and_the_query_string_has_the_fields)
{
    shelf_serve("--compile never");
    model_store("m", CHANNELS_LAST);
    Text file = png_file((PngSpec){2, 2, 8, PNG_COLOR_TYPE_GRAY, "\xff\0\0\xff"});
    Response response =
        post_file("?method=input_x_gradient&range=-4,8&target=%C3%A9%0A", "*/*", file);
    expect_member(response, "attributions/x", SHAPED((1, 2, 2, 1), 2, 2, 2, 2));
    expect_refusal(post_file("?rang=0,1", "*/*", file), 400, "unknown_field", "/rang", NULL);
    expect_refusal(post_file("?steps=1,\"of\":2", "*/*", file), 400, "invalid_request", "/steps",
                   NULL);
    file.length -= 20;
    expect_refusal(post_file("", "*/*", file), 400, "invalid_tensor", NULL, "PNG");
    model_store("m", LINEAR);
    expect_refusal(post_file("", "*/*", lit_corner()), 400, "invalid_request", NULL,
                   "shape [-1, 2]");
}

TEST_EACH(the_heat_lies_over_the_part_of_the_picture_that_the_model_saw, 2)
{
    shelf_serve("--compile never");
    if (row)
        onnx_put("m", onnx_file(ONNX_MODELS[0]));
    else
        model_store("m", CHANNELS_LAST);
    const char *const methods[] = {"integrated_gradients", "grad_cam"};
    for (int i = 0; i < COUNT_OF(methods); i++) {
        Response response = post_file(FORMAT("?fit=crop&method=%s", methods[i]),
                                      "application/json;q=0.5, image/png", lit_corner());
        ck_assert_ptr_nonnull(strstr(response.head, "Content-Type: image/png"));
        ck_assert_ptr_nonnull(strstr(response.head, row ? "\"label\":[null]" : "\"label\":[\"é\\"));
        Tensor pixels = pixels_of(response.body, response.length);
        ck_assert(shape_equal(&pixels.shape, &SHAPE(1, 4, 8, 3)));
        ck_assert_double_gt(heat_at(&pixels, 0, 5), 200);
        ck_assert_double_lt(heat_at(&pixels, 3, 2), 20);
        ck_assert_double_eq(heat_at(&pixels, 0, 6), 0);
    }
}

TEST(a_large_picture_shrinks_under_its_heat_map)
{
    shelf_serve("--compile never");
    model_store("m", CHANNELS_LAST);
    for (int width = 2048; width <= 4096; width *= 2) {
        Response response = post_file("", "image/png",
                                      png_file((PngSpec){width, 2, 8, PNG_COLOR_TYPE_GRAY,
                                                         NEW(test_scope, char, 2 * width)}));
        Tensor pixels = pixels_of(response.body, response.length);
        ck_assert(shape_equal(&pixels.shape, &SHAPE(1, 4096 / width, 2048, 3)));
    }
}

TEST(json_can_hold_a_heat_map_for_each_picture)
{
    shelf_serve("--compile never");
    model_store("m", CHANNELS_LAST);
    const char *body =
        "{'inputs': {'x': " SHAPED((2, 2, 2, 1), 1, 0, 0, 0, 0, 0, 0, 1) "}, 'heatmap': true}";
    Response response = http("POST /v1/models/m:explain", "", body);
    for (int example = 0; example < 2; example++) {
        const char *text = member(response, FORMAT("heatmap/%d", example))->valuestring, *fault;
        char *png = NEW(test_scope, char, strlen(text) + 32);
        Tensor pixels = pixels_of(png, (size_t)base64_decode(png, text, strlen(text), &fault));
        ck_assert_double_gt(heat_at(&pixels, example, example), 200);
        ck_assert_double_eq(heat_at(&pixels, !example, !example), 0);
    }
    expect_refusal(http("POST /v1/models/m:explain", "Accept: image/png\r\n", body), 400,
                   "invalid_request", NULL, "one picture, not 2");
    model_store("m", LINEAR);
    ck_assert_ptr_null(
        json_get(explain("'inputs': {'x': [[1, 1]]}, 'heatmap': true").json, "heatmap"));
    expect_refusal(http("POST /v1/models/m:explain", "Accept: image/png\r\n", ONES), 400,
                   "invalid_request", NULL, "no picture");
}

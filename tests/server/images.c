/* Images as inputs. */
#include "server/codec/image.h"
#include "tests/server/pictures.h"
#include "tests/server/shelf.h"
#include "tests/support/test.h"

enum { GREY = 0, RGB = 2, PALETTE = 3, GREY_ALPHA = 4, RGBA = 6 };

#define SIX_GREYS "\12\24\36\50\62\74" /* 10 to 60 */

static const char *request_with(Text file, const char *options)
{
    return FORMAT("{'inputs': {'x': {'image': '%s'%s%s}}, 'outputs': 'x'}", base64_of(file),
                  *options ? ", " : "", options);
}

static void expect_pixels(const char *label, Response response, const char *wanted, double error)
{
    Text got = {.scope = test_scope};
    json_print(&got, member(response, "outputs/x"));
    expect_tensor(label, tensor_from(text_string(&got)), tensor_from(wanted),
                  (Tolerance){.absolute = error});
}

// clang-format off
static const struct {
    const char *label;
    PngSpec png;
    const char *options, *wanted;
} PNGS[] = {
    {"colour", {2, 1, 8, RGB, "\1\2\3\4\5\377"}, "", "[[[[1, 2, 3], [4, 5, 255]]]]"},
    {"grey", {1, 1, 8, GREY, "\7"}, "", "[[[[7, 7, 7]]]]"},
    {"one bit", {2, 1, 1, GREY, "\100"}, "'channels': 1", "[[[[0], [255]]]]"},
    {"palette", {2, 1, 4, PALETTE, "\1"}, "'channels': 4", "[[[[255, 0, 0, 255], [0, 0, 255, 128]]]]"},
    {"16 bits", {1, 1, 16, RGB, "\100\100\200\200\377\377"}, "", "[[[[64, 128, 255]]]]"},
    {"16 bits, interlaced", {2, 3, 16, GREY, "\1\1\2\2\3\3\4\4\5\5\6\6", true}, "'channels': 1", "[[[[1], [2]], [[3], [4]], [[5], [6]]]]"},
    {"gamma", {1, 1, 8, GREY, "\100", .gamma = 1}, "'channels': 1", "[[[[64]]]]"},
    {"alpha dropped", {1, 1, 8, RGBA, "\1\2\3\0"}, "", "[[[[1, 2, 3]]]]"},
    {"alpha kept", {1, 1, 8, GREY_ALPHA, "\11\100"}, "'channels': 4", "[[[[9, 9, 9, 64]]]]"},
    {"alpha added", {1, 1, 8, RGB, "\1\2\3"}, "'channels': 4", "[[[[1, 2, 3, 255]]]]"},
    {"luma", {1, 1, 8, RGB, "\144\0\310"}, "'channels': 1", "[[[[52.7]]]]"},
    {"range", {3, 1, 8, GREY, "\0\63\377"}, "'channels': 1, 'range': [-1, 1]", "[[[[-1], [-0.6], [1]]]]"},
    {"larger", {2, 1, 8, GREY, "\0\144"}, "'channels': 1, 'size': [1, 4]", "[[[[0], [25], [75], [100]]]]"},
    {"smaller", {2, 2, 8, GREY, "\0\4\10\24"}, "'channels': 1, 'size': [1, 1]", "[[[[8]]]]"},
};

/* SIX_GREYS in two rows, as each Exif orientation shows them. */
static const char *const UPRIGHT[] = {
    "[[[[10], [20], [30]], [[40], [50], [60]]]]",
    "[[[[30], [20], [10]], [[60], [50], [40]]]]",
    "[[[[60], [50], [40]], [[30], [20], [10]]]]",
    "[[[[40], [50], [60]], [[10], [20], [30]]]]",
    "[[[[10], [40]], [[20], [50]], [[30], [60]]]]",
    "[[[[40], [10]], [[50], [20]], [[60], [30]]]]",
    "[[[[60], [30]], [[50], [20]], [[40], [10]]]]",
    "[[[[30], [60]], [[20], [50]], [[10], [40]]]]",
};
// clang-format on

TEST(every_kind_of_png_gives_its_stored_values)
{
    start_server("");
    for (int i = 0; i < COUNT_OF(PNGS); i++)
        expect_pixels(PNGS[i].label, post_run(request_with(png_file(PNGS[i].png), PNGS[i].options)),
                      PNGS[i].wanted, 1e-4);
}

/* One pixel from each block of a jpeg_file(). */
static Response blocks_of(Text file, int channels)
{
    return post_run(FORMAT("{'inputs': {'all': {'image': '%s', 'channels': %d}}, 'nodes': [{"
                           "'name': 'x', 'op': 'MaxPool', 'inputs': ['all'],"
                           "'attrs': {'filterSize': 1, 'strides': 8, 'pad': 'valid'}}]}",
                           base64_of(file), channels));
}

TEST(a_jpeg_gives_its_colours)
{
    start_server("");
    for (int progressive = 0; progressive < 2; progressive++)
        expect_pixels("jpeg",
                      blocks_of(jpeg_file("\377\0\0\0\377\0\0\0\377\0\0\0\377\377\377\12\144\310",
                                          (JpegSpec){progressive}),
                                3),
                      "[[[[255, 0, 0], [0, 255, 0], [0, 0, 255]],"
                      "[[0, 0, 0], [255, 255, 255], [10, 100, 200]]]]",
                      2);
}

TEST(every_orientation_is_turned_upright)
{
    char colours[18];
    for (int i = 0; i < COUNT_OF(colours); i++)
        colours[i] = SIX_GREYS[i / 3];
    start_server("");
    for (int i = 0; i < COUNT_OF(UPRIGHT); i++) {
        Text png = png_file((PngSpec){3, 2, 8, GREY, SIX_GREYS, .orientation = i + 1});
        expect_pixels(FORMAT("PNG %d", i + 1), post_run(request_with(png, "'channels': 1")),
                      UPRIGHT[i], 0);
        expect_pixels(FORMAT("JPEG %d", i + 1),
                      blocks_of(jpeg_file(colours, (JpegSpec){.orientation = i + 1}), 1),
                      UPRIGHT[i], 1);
    }
}

TEST(a_data_url_is_read)
{
    start_server("");
    expect_member(
        post_run(FORMAT("{'inputs': {'x': {'image': 'data:image/png;base64,%s'}}, 'outputs': 'x'}",
                        base64_of(png_file(PNGS[0].png)))),
        "outputs/x", PNGS[0].wanted);
}

TEST(a_model_sets_the_size_the_channels_and_the_dtype)
{
    static const char *const rows[][2] = {
        {"{'shape': [-1, 1, 2, 1]}", "[[[[9], [9]]]]"},
        {"{'shape': [1, -1, -1, 4]}", "[[[[9, 9, 9, 255]]]]"},
        {"{'shape': [1, 3, 1, 2]}", "[[[[9, 9]], [[9, 9]], [[9, 9]]]]"},
        {"{'dtype': 'int32', 'shape': [1, 1, 1, 3]}", INT([[[[ 9, 9, 9 ]]]])},
    };
    Text file = png_file((PngSpec){1, 1, 8, GREY, "\11"});
    shelf_serve("");
    for (int i = 0; i < COUNT_OF(rows); i++) {
        model_store("m", FORMAT("{'inputs': {'x': %s}, 'outputs': 'x'}", rows[i][0]));
        expect_member(model_run("m", request_with(file, "")), "outputs/x", rows[i][1]);
    }
    expect_refusal(model_post("m", request_with(file, "'size': [2, 2]")), 400, "shape_mismatch",
                   "/inputs/x", NULL);
}

static void expect_refused(Text file, const char *options, int status, const char *field)
{
    expect_refusal(http("POST /v1/run", "", request_with(file, options)), status,
                   status == 413 ? "limit_exceeded" : "invalid_tensor",
                   FORMAT("/inputs/x/%s", field), NULL);
}

TEST(a_file_that_is_cut_anywhere_in_its_pixels_is_refused)
{
    enum { PNG_TRAILER = 16 }; /* the last checksum and IEND */
    Text png = png_file(PNGS[0].png),
         jpeg = jpeg_file(SIX_GREYS SIX_GREYS SIX_GREYS, (JpegSpec){0});
    start_server("");
    for (size_t length = 0; length < png.length - PNG_TRAILER; length++)
        expect_refused((Text){.bytes = png.bytes, .length = length}, "", 400, "image");
    for (size_t length = 2; length < jpeg.length - 2; length += 7)
        expect_refused((Text){.bytes = jpeg.bytes, .length = length}, "", 400, "image");
    Text scans = jpeg_file(SIX_GREYS SIX_GREYS SIX_GREYS, (JpegSpec){.progressive = true});
    for (size_t length = 2; length < scans.length - 2; length++)
        expect_refused((Text){.bytes = scans.bytes, .length = length}, "", 400, "image");
}

static Text with_inserted(Text file, const char *marker, const char *bytes, size_t count)
{
    size_t at = (size_t)((char *)memmem(file.bytes, file.length, marker, 2) - file.bytes);
    Text changed = {.scope = test_scope};
    text_append(&changed, file.bytes, at);
    text_append(&changed, bytes, count);
    text_append(&changed, file.bytes + at, file.length - at);
    return changed;
}

TEST(a_jpeg_with_all_its_pixels_is_read_whatever_else_is_odd)
{
    const char *greys = "\12\12\12\24\24\24\36\36\36\50\50\50\62\62\62\74\74\74";
    Text plain = jpeg_file(greys, (JpegSpec){0}),
         scans = jpeg_file(greys, (JpegSpec){.progressive = true}),
         no_range = jpeg_file(greys, (JpegSpec){0});
    ((char *)memmem(no_range.bytes, no_range.length, "\377\332", 2))[12] =
        0; /* the last coefficient */
    const Text files[] = {
        jpeg_file(greys, (JpegSpec){.across = 4, .down = 2}),
        jpeg_file(greys, (JpegSpec){.across = 3}),
        with_inserted(plain, "\377\333", "\0\0\0", 3),
        with_inserted(plain, "\377\331", "\0\0\0", 3),
        no_range,
        {.bytes = plain.bytes, .length = plain.length - 2},
        {.bytes = scans.bytes, .length = scans.length - 2},
    };
    start_server("");
    for (int i = 0; i < COUNT_OF(files); i++)
        expect_pixels(FORMAT("JPEG %d", i), blocks_of(files[i], 1), UPRIGHT[0], 1);
}

TEST(oversized_images_and_bad_options_are_refused)
{
    Text small = png_file(PNGS[0].png),
         jpeg = jpeg_file(SIX_GREYS SIX_GREYS SIX_GREYS, (JpegSpec){0});
    char *frame = memmem(jpeg.bytes, jpeg.length, "\377\300", 2);
    ck_assert_ptr_nonnull(frame);
    memset(frame + 5, 0x70, 4); /* the height and the width */
    start_server("");
    expect_refused(jpeg, "", 413, "image");
    expect_refused(png_file((PngSpec){100000, 100000, 8, RGB}), "", 413, "image");
    expect_refused(small, "'size': [100000, 100000]", 413, "image");
    expect_refused(small, "'size': [1, 60000000]", 413, "image");
    expect_refused(small, "'size': [0, 4]", 400, "size");
    expect_refused(small, "'size': 4", 400, "size");
    expect_refused(small, "'channels': 2", 400, "channels");
    expect_refused(small, "'range': [0, NaN]", 400, "range");
    expect_refused((Text){.bytes = "GIF89a", .length = 6}, "", 400, "image");
}

static void read_into_full_scope(void *argument)
{
    Scope *scope = argument;
    Text file = png_file(PNGS[0].png);
    image_read(scope, (const uint8_t *)file.bytes, file.length, &(ImageOptions){.channels = 3},
               &(int64_t){IMAGE_DEFAULT_PIXELS - 1});
}

TEST(the_images_of_one_request_share_a_limit)
{
    Scope scope = {0};
    scope_try(&scope, read_into_full_scope, &scope);
    scope_free(&scope);
    expect_error("image", &scope.error, ERR_LIMIT_EXCEEDED, NULL, "--max-pixels");
}

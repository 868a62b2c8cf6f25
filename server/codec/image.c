#include "server/codec/image.h"

#include <errno.h>
#include <libexif/exif-data.h>
#include <math.h>
#include <png.h>
#include <stdio.h>
#include <string.h>

/* These need stdio.h first, and the second needs the first. */
// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

enum { MAX_PIXELS = 64 << 20, MAX_SIDE = 1 << 20, RGBA = 4 };

static int64_t max_request_pixels = IMAGE_DEFAULT_PIXELS;

void image_limit_pixels(int64_t pixels)
{
    max_request_pixels = pixels;
}

/* Pixel (y, x) starts at origin + y * down + x * across, so turning it moves no data. */
typedef struct {
    const uint8_t *origin;
    ptrdiff_t down, across;
    int height, width;
} Picture;

static void check_size(Scope *scope, int64_t height, int64_t width, int64_t unpacked)
{
    if (height * width > MAX_PIXELS)
        scope_fail(scope, ERR_LIMIT_EXCEEDED,
                   "an image of %lld by %lld passes the limit of %d pixels", (long long)width,
                   (long long)height, MAX_PIXELS);
    if (MAX(height, width) > MAX_SIDE)
        scope_fail(scope, ERR_LIMIT_EXCEEDED,
                   "an image of %lld by %lld passes the limit of %d pixels on a side",
                   (long long)width, (long long)height, MAX_SIDE);
    if (unpacked + height * width > max_request_pixels)
        scope_fail(scope, ERR_LIMIT_EXCEEDED,
                   "with an image of %lld by %lld the request passes the limit (--max-pixels) of "
                   "%lld pixels",
                   (long long)width, (long long)height, (long long)max_request_pixels);
}

static Picture blank_picture(Scope *scope, int height, int width, int64_t unpacked)
{
    check_size(scope, height, width, unpacked);
    return (Picture){scope_reserve(scope, (size_t)height * (size_t)width * RGBA),
                     (ptrdiff_t)width * RGBA, RGBA, height, width};
}

/* The libraries have no codes for their failures, but one to allocate leaves its errno. */
static _Noreturn void refuse_file(Scope *scope, const char *format, const char *message)
{
    scope_fail(scope, errno == ENOMEM ? ERR_UNAVAILABLE : ERR_INVALID_TENSOR,
               "the %s cannot be read: %s", format, message);
}

typedef struct {
    Scope *scope;
    const uint8_t *next, *end;
    png_structp png;
    png_infop info;
} PngReader;

static void free_png(void *argument)
{
    PngReader *reader = argument;
    png_destroy_read_struct(&reader->png, &reader->info, NULL);
}

static void refuse_png(png_structp png, const char *message)
{
    refuse_file(png_get_error_ptr(png), "PNG", message);
}

static void ignore_warning(png_structp png, const char *message)
{
    (void)png;
    (void)message;
}

static void feed_png(png_structp png, uint8_t *bytes, size_t count)
{
    PngReader *reader = png_get_io_ptr(png);
    if (count > (size_t)(reader->end - reader->next))
        png_error(png, "it ends too early");
    memcpy(bytes, reader->next, count);
    reader->next += count;
}

/* Models are trained on the stored values, and libpng's simplified interface would apply gamma. */
static Picture read_png(Scope *scope, const uint8_t *file, size_t length, int64_t unpacked)
{
    PngReader *reader =
        scope_copy(scope, &(PngReader){scope, file, file + length}, sizeof(PngReader));
    scope_defer(scope, free_png, reader);
    png_structp png = reader->png =
        png_create_read_struct(PNG_LIBPNG_VER_STRING, scope, refuse_png, ignore_warning);
    png_infop info = reader->info = png_create_info_struct(png);
    require(reader, info, ERR_UNAVAILABLE, "the server is out of memory");
    png_set_read_fn(png, reader, feed_png);
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);         /* check_size() has ours */
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, NULL, -1); /* text is not unpacked */
    png_read_info(png, info);
    Picture picture = blank_picture(scope, (int)png_get_image_height(png, info),
                                    (int)png_get_image_width(png, info), unpacked);
    png_set_expand(png);
    png_set_scale_16(png);
    png_set_gray_to_rgb(png);
    png_set_add_alpha(png, 255, PNG_FILLER_AFTER);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    for (int pass = 0; pass < passes; pass++)
        for (int y = 0; y < picture.height; y++)
            png_read_row(png, (uint8_t *)picture.origin + y * picture.down, NULL);
    return picture;
}

typedef struct {
    struct jpeg_decompress_struct jpeg;
    struct jpeg_error_mgr errors;
    struct jpeg_progress_mgr progress;
    Scope *scope;
    bool ran_out; /* the file has no end marker */
} JpegReader;

static void free_jpeg(void *reader)
{
    jpeg_destroy_decompress(reader);
}

static void refuse_jpeg(j_common_ptr jpeg)
{
    char message[JMSG_LENGTH_MAX];
    jpeg->err->format_message(jpeg, message);
    refuse_file(((JpegReader *)jpeg)->scope, "JPEG", message);
}

/* After these warnings libjpeg would make pixels up. The others leave the picture whole. */
static void weigh_warning(j_common_ptr jpeg, int level)
{
    int code = level < 0 ? jpeg->err->msg_code : JMSG_NOMESSAGE;
    ((JpegReader *)jpeg)->ran_out |= code == JWRN_JPEG_EOF;
    if (code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE || code == JWRN_ARITH_BAD_CODE ||
        code == JWRN_MUST_RESYNC)
        refuse_jpeg(jpeg);
}

/* Each scan may take a few bytes of the file and a pass over all pixels. */
static void limit_scans(j_common_ptr jpeg)
{
    enum { MOST_SCANS = 500 };
    const JpegReader *reader = (JpegReader *)jpeg;
    if (reader->jpeg.input_scan_number > MOST_SCANS)
        refuse_file(reader->scope, "JPEG", "it has more than 500 scans");
}

/* A file cut within a Huffman-coded scan has a warning of its own. This is for the other cuts. */
static bool has_all_scans(j_decompress_ptr jpeg)
{
    if (!jpeg->progressive_mode || jpeg->arith_code)
        return !jpeg->arith_code && !jpeg_has_multiple_scans(jpeg);
    for (int i = 0; i < jpeg->num_components * DCTSIZE2; i++)
        if (jpeg->coef_bits[i / DCTSIZE2][i % DCTSIZE2] != 0)
            return false;
    return true;
}

static Picture read_jpeg(Scope *scope, const uint8_t *file, size_t length, int64_t unpacked)
{
    JpegReader *reader = NEW(scope, JpegReader, 1);
    j_decompress_ptr jpeg = &reader->jpeg;
    reader->scope = scope;
    jpeg->err = jpeg_std_error(&reader->errors);
    reader->errors.error_exit = refuse_jpeg;
    reader->errors.emit_message = weigh_warning;
    scope_defer(scope, free_jpeg, reader);
    jpeg_create_decompress(jpeg);
    reader->progress.progress_monitor = limit_scans;
    jpeg->progress = &reader->progress;
    jpeg_mem_src(jpeg, file, length);
    jpeg_read_header(jpeg, TRUE);

    Picture picture =
        blank_picture(scope, (int)jpeg->image_height, (int)jpeg->image_width, unpacked);
    bool inks = jpeg->out_color_space == JCS_CMYK;
    jpeg->out_color_space = inks ? JCS_CMYK : JCS_EXT_RGBA;
    jpeg_start_decompress(jpeg);
    uint8_t *pixels = (uint8_t *)picture.origin;
    while (jpeg->output_scanline < jpeg->output_height)
        jpeg_read_scanlines(jpeg, &(JSAMPROW){pixels + jpeg->output_scanline * picture.down}, 1);
    if (reader->ran_out && !has_all_scans(jpeg))
        refuse_file(scope, "JPEG", "it ends too early");
    /* Inks are stored inverted, so each is already a share of the light. */
    for (size_t i = 0; inks && i < (size_t)picture.height * (size_t)picture.down; i++)
        pixels[i] = (uint8_t)(i % RGBA == 3 ? 255 : (pixels[i] * pixels[i | 3] + 127) / 255);
    return picture;
}

/* A PNG keeps its Exif data in a chunk, without the header that libexif looks for. */
static const uint8_t *png_exif(Scope *scope, const uint8_t *file, size_t *length)
{
    for (size_t at = 8, size; at + 12 <= *length; at += size + 12) {
        size = png_get_uint_32(file + at);
        if (!memcmp(file + at + 4, "eXIf", 4) && size <= *length - at - 12) {
            uint8_t *exif = scope_reserve(scope, size + 6);
            memcpy(exif, "Exif\0", 6);
            memcpy(exif + 6, file + at + 8, size);
            *length = size + 6;
            return exif;
        }
    }
    *length = 0;
    return file;
}

static int orientation_of(const uint8_t *bytes, size_t length)
{
    ExifData *exif = length ? exif_data_new_from_data(bytes, (unsigned)length) : NULL;
    const ExifEntry *entry =
        exif ? exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : NULL;
    int orientation =
        entry && entry->size >= 2 ? exif_get_short(entry->data, exif_data_get_byte_order(exif)) : 1;
    if (exif)
        exif_data_unref(exif);
    return orientation;
}

static Picture transposed(Picture p)
{
    return (Picture){p.origin, p.across, p.down, p.width, p.height};
}

static Picture upright(Picture p, int orientation)
{
    if (orientation >= 5 && orientation <= 8)
        p = transposed(p);
    if (orientation == 2 || orientation == 3 || orientation == 6 || orientation == 7) {
        p.origin += (p.width - 1) * p.across;
        p.across = -p.across;
    }
    if (orientation == 3 || orientation == 4 || orientation == 7 || orientation == 8) {
        p.origin += (p.height - 1) * p.down;
        p.down = -p.down;
    }
    return p;
}

/* The source pixels that make up one pixel of the result, along one axis. */
typedef struct {
    int first, count;
    float *weights;
} Taps;

/* A triangle, or Keys's cubic with a = -1/2, at a distance in pixels. */
static double filter_weight(double x, bool cubic)
{
    return !cubic ? 1 - x : x < 1 ? (1.5 * x - 2.5) * x * x + 1 : ((2.5 - 0.5 * x) * x - 4) * x + 2;
}

/* For the middle `to` pixels of an axis that is resized from `from` to `resized`. The filter is as
 * wide as the larger of the two pixels, so that shrinking does not alias. */
static Taps *taps_for(Scope *scope, int from, double resized, int to, bool cubic)
{
    Taps *taps = NEW(scope, Taps, to);
    double ratio = from / resized, pixel = fmax(ratio, 1), reach = (1 + cubic) * pixel,
           skipped = floor((resized - to) / 2);
    for (int i = 0; i < to; i++) {
        double centre = (skipped + i + 0.5) * ratio - 0.5, total = 0;
        int first = (int)fmax(floor(centre - reach) + 1, 0),
            count = (int)fmin(ceil(centre + reach), from) - first;
        taps[i] = (Taps){first, count, NEW(scope, float, count)};
        for (int k = 0; k < count; k++)
            total += taps[i].weights[k] =
                (float)filter_weight(fabs(first + k - centre) / pixel, cubic);
        for (int k = 0; k < count; k++)
            taps[i].weights[k] /= (float)total;
    }
    return taps;
}

/* The size along an axis before the middle is cut out. */
static double resized_side(int side, int wanted, int other_side, int other_wanted,
                           const ImageOptions *options)
{
    double least = round(wanted * options->margin),
           other_least = round(other_wanted * options->margin);
    return options->fit == FIT_CROP ? fmax(least, floor(other_least * side / other_side)) : least;
}

typedef float Pixel __attribute__((vector_size(RGBA * sizeof(float))));

static void blend_rows(const Picture *p, Taps rows, Pixel *line)
{
    memset(line, 0, (size_t)p->width * sizeof *line);
    for (int k = 0; k < rows.count; k++) {
        const uint8_t *in = p->origin + (rows.first + k) * p->down;
        for (int x = 0; x < p->width; x++, in += p->across)
            line[x] += rows.weights[k] * (Pixel){in[0], in[1], in[2], in[3]};
    }
}

/* Where the pixels of the result go. Pixel (y, x) is number y * down + x * across. */
typedef struct {
    Word *data;
    int height, width;
    size_t down, across;
} Canvas;

static void sample(Scope *scope, const Picture *p, Canvas to, const ImageOptions *options)
{
    const Taps *rows = taps_for(scope, p->height,
                                resized_side(p->height, to.height, p->width, to.width, options),
                                to.height, options->cubic),
               *columns = taps_for(scope, p->width,
                                   resized_side(p->width, to.width, p->height, to.height, options),
                                   to.width, options->cubic);
    Pixel *line = NEW(scope, Pixel, p->width);
    size_t pixels = (size_t)to.height * (size_t)to.width, channels = (size_t)options->channels;
    double step = ((double)options->high - options->low) / 255;
    for (size_t y = 0; y < (size_t)to.height; y++) {
        blend_rows(p, rows[y], line);
        for (size_t x = 0, at = y * to.down; x < (size_t)to.width; x++, at += to.across) {
            Pixel pixel = {0};
            for (int k = 0; k < columns[x].count; k++)
                pixel += columns[x].weights[k] * line[columns[x].first + k];
            if (channels == 1) /* the luma of ITU-R BT.601, written so that a grey stays exact */
                pixel[0] =
                    pixel[1] + 0.299F * (pixel[0] - pixel[1]) + 0.114F * (pixel[2] - pixel[1]);
            for (size_t c = 0; c < channels; c++) {
                float shade = options->cubic ? MIN(MAX(pixel[c], 0), 255) : pixel[c];
                to.data[options->channels_first ? c * pixels + at : at * channels + c].f =
                    (float)((options->low + step * shade - options->mean[c]) / options->std[c]);
            }
        }
    }
}

static Tensor resize(Scope *scope, Scope *scratch, Picture p, const ImageOptions *options,
                     int64_t *unpacked)
{
    int height = options->height ? options->height : p.height,
        width = options->width ? options->width : p.width, channels = options->channels;
    check_size(scope, height, width, *unpacked);
    int64_t work = MAX((int64_t)p.height * p.width, (int64_t)height * width);
    *unpacked += work;
    Tensor tensor = {DT_FLOAT32, options->channels_first ? SHAPE(1, channels, height, width)
                                                         : SHAPE(1, height, width, channels)};
    tensor.data = scope_reserve(scope, tensor_words(&tensor) * sizeof(Word));
    /* Rows are blended first, unless that would make more pixels than either image has. */
    if ((int64_t)height * p.width <= work) {
        sample(scratch, &p, (Canvas){tensor.data, height, width, (size_t)width, 1}, options);
    } else {
        p = transposed(p);
        sample(scratch, &p, (Canvas){tensor.data, width, height, 1, (size_t)width}, options);
    }
    return tensor;
}

static bool is_png(const uint8_t *file, size_t length)
{
    return length >= 8 && !png_sig_cmp(file, 0, 8);
}

bool image_has_signature(const uint8_t *file, size_t length)
{
    return is_png(file, length) || (length >= 2 && file[0] == 0xff && file[1] == 0xd8);
}

/* A photograph is far larger than its tensor, so it goes into a scope that is freed early. */
static Picture decode(Scope *scratch, const uint8_t *file, size_t length, int64_t unpacked)
{
    errno = 0;
    scratch->at = scratch->parent->at;
    bool png = is_png(file, length);
    if (!image_has_signature(file, length))
        scope_fail(scratch, ERR_INVALID_TENSOR, "the image is neither a PNG nor a JPEG");
    Picture picture = (png ? read_png : read_jpeg)(scratch, file, length, unpacked);
    const uint8_t *exif = png ? png_exif(scratch, file, &length) : file;
    return upright(picture, orientation_of(exif, length));
}

Tensor image_read(Scope *scope, const uint8_t *file, size_t length, const ImageOptions *options,
                  int64_t *unpacked)
{
    Scope *scratch = scope_child(scope);
    Tensor tensor =
        resize(scope, scratch, decode(scratch, file, length, *unpacked), options, unpacked);
    scope_free(scratch);
    return tensor;
}

Backdrop image_backdrop(Scope *scope, const uint8_t *file, size_t length,
                        const ImageOptions *options, int longest)
{
    Scope *scratch = scope_child(scope);
    Picture p = decode(scratch, file, length, 0);
    double shrink = fmin(1, (double)longest / MAX(p.height, p.width));
    ImageOptions grey = PLAIN_IMAGE;
    grey.channels = 1;
    grey.high = 1;
    grey.height = (int)fmax(round(shrink * p.height), 1);
    grey.width = (int)fmax(round(shrink * p.width), 1);
    Tensor shades = resize(scope, scratch, p, &grey, &(int64_t){0});
    scope_free(scratch);

    int height = options->height ? options->height : p.height,
        width = options->width ? options->width : p.width;
    double rows = resized_side(p.height, height, p.width, width, options),
           columns = resized_side(p.width, width, p.height, height, options);
    return (Backdrop){shades, floor((rows - height) / 2) / rows * grey.height,
                      floor((columns - width) / 2) / columns * grey.width,
                      height / rows * grey.height, width / columns * grey.width};
}

void image_write_png(Text *file, const uint8_t *pixels, int height, int width)
{
    png_image image = {.version = PNG_IMAGE_VERSION,
                       .width = (png_uint_32)width,
                       .height = (png_uint_32)height,
                       .format = PNG_FORMAT_RGB,
                       .flags = PNG_IMAGE_FLAG_FAST};
    png_alloc_size_t length = PNG_IMAGE_PNG_SIZE_MAX(image);
    require(file,
            png_image_write_to_memory(&image, text_room(file, length), &length, 0, pixels, 0, NULL),
            ERR_UNAVAILABLE, "the PNG could not be written: %s", image.message);
    file->length += length;
}

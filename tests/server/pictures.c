#include "tests/server/pictures.h"

#include "engine/base/base64.h"
#include "tests/support/test.h"

#include <stdio.h>
#include <stdlib.h>

#include <jpeglib.h>

enum { EXIF_BYTES = 26 };

/* A big-endian TIFF header and a directory with one entry. */
static uint8_t *exif_with(int orientation)
{
    uint8_t *exif =
        scope_copy(test_scope, "MM\0*\0\0\0\10\0\1\1\22\0\3\0\0\0\1\0\1\0\0\0\0\0\0", EXIF_BYTES);
    exif[19] = (uint8_t)orientation;
    return exif;
}

static void append(png_structp png, uint8_t *bytes, size_t count)
{
    text_append(png_get_io_ptr(png), bytes, count);
}

Text png_file(PngSpec spec)
{
    Text file = {.scope = test_scope};
    png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, NULL, NULL, NULL);
    png_infop info = png_create_info_struct(png);
    png_set_write_fn(png, &file, append, NULL);
    png_set_IHDR(png, info, (uint32_t)spec.width, (uint32_t)spec.height, spec.depth,
                 spec.colour_type, spec.interlaced, 0, 0);
    if (spec.colour_type == PNG_COLOR_TYPE_PALETTE) {
        png_set_PLTE(png, info, (png_color[]){{255, 0, 0}, {0, 0, 255}}, 2);
        png_set_tRNS(png, info, (uint8_t[]){255, 128}, 2, NULL);
    }
    if (spec.gamma > 0)
        png_set_gAMA(png, info, spec.gamma);
    png_write_info(png, info);
    if (spec.orientation)
        png_write_chunk(png, (const uint8_t *)"eXIf", exif_with(spec.orientation), EXIF_BYTES);
    if (spec.rows) {
        uint8_t **rows = NEW(test_scope, uint8_t *, spec.height);
        for (int y = 0; y < spec.height; y++)
            rows[y] = (uint8_t *)spec.rows + (size_t)y * png_get_rowbytes(png, info);
        png_write_image(png, rows);
        png_write_end(png, NULL);
    } else {
        png_write_chunk(png, (const uint8_t *)"IDAT", NULL, 0);
    }
    png_destroy_write_struct(&png, &info);
    return file;
}

Text jpeg_file(const char *pixels, JpegSpec spec)
{
    enum { BLOCK = 8, WIDTH = 3 * BLOCK, HEIGHT = 2 * BLOCK };
    uint8_t large[HEIGHT][WIDTH][3], *bytes = NULL;
    for (int y = 0; y < HEIGHT; y++)
        for (int x = 0; x < WIDTH; x++)
            memcpy(large[y][x], &pixels[3 * (y / BLOCK * 3 + x / BLOCK)], 3);
    unsigned long length = 0;
    struct jpeg_compress_struct jpeg = {.err = jpeg_std_error(&(struct jpeg_error_mgr){0})};
    jpeg_create_compress(&jpeg);
    jpeg_mem_dest(&jpeg, &bytes, &length);
    jpeg.image_width = WIDTH;
    jpeg.image_height = HEIGHT;
    jpeg.input_components = 3;
    jpeg.in_color_space = JCS_RGB;
    jpeg_set_defaults(&jpeg);
    jpeg_set_quality(&jpeg, 100, TRUE);
    jpeg.comp_info[0].h_samp_factor = MAX(spec.across, 1);
    jpeg.comp_info[0].v_samp_factor = MAX(spec.down, 1);
    if (spec.progressive)
        jpeg_simple_progression(&jpeg);
    jpeg_start_compress(&jpeg, TRUE);
    for (int y = 0; y < HEIGHT; y++)
        jpeg_write_scanlines(&jpeg, &(JSAMPROW){&large[y][0][0]}, 1);
    jpeg_finish_compress(&jpeg);
    jpeg_destroy_compress(&jpeg);
    Text file = {.scope = test_scope};
    text_append(&file, bytes, 2);
    if (spec.orientation) {
        text_append(&file, "\377\341\0\42Exif\0\0", 10);
        text_append(&file, exif_with(spec.orientation), EXIF_BYTES);
    }
    text_append(&file, bytes + 2, length - 2);
    free(bytes);
    return file;
}

const char *base64_of(Text file)
{
    char *text = NEW(test_scope, char, base64_encoded_length(file.length) + 1);
    base64_encode(text, file.bytes, file.length);
    return text;
}

/* On x86-64 with AVX2, the bulk goes 24 bytes at a time, and the plain loops do the ends. */
#include "engine/base/base64.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

static const char ALPHABET[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

#ifdef __x86_64__
#include <immintrin.h>

#define AVX2 __attribute__((target("avx2")))
#define BYTES(c) _mm256_set1_epi8(c)
#define WORDS(w) _mm256_set1_epi32(w)

AVX2 static __m256i above(__m256i bytes, char bound, char amount)
{
    return _mm256_and_si256(_mm256_cmpgt_epi8(bytes, BYTES(bound)), BYTES(amount));
}

AVX2 static size_t encode_groups(char *out, const uint8_t *in, size_t groups)
{
    /* Each word gets the three bytes of a group, as a big-endian number. */
    const __m256i gather = _mm256_broadcastsi128_si256(
        _mm_setr_epi8(2, 1, 0, -1, 5, 4, 3, -1, 8, 7, 6, -1, 11, 10, 9, -1));
    size_t done = 0;
    for (; done + 10 <= groups; done += 8, in += 24, out += 32) {
        __m256i x = _mm256_shuffle_epi8(
            _mm256_loadu2_m128i((const void *)(in + 12), (const void *)in), gather);
        x = _mm256_srli_epi32(x, 18) | (_mm256_srli_epi32(x, 4) & WORDS(0x3f00)) |
            (_mm256_slli_epi32(x, 10) & WORDS(0x3f0000)) |
            (_mm256_slli_epi32(x, 24) & WORDS(0x3f000000));
        __m256i shift = _mm256_add_epi8(
            _mm256_add_epi8(above(x, 25, 'a' - 'Z' - 1), above(x, 51, '0' - 'z' - 1)),
            _mm256_add_epi8(above(x, 61, '+' - '9' - 1), above(x, 62, '/' - '+' - 1)));
        _mm256_storeu_si256((void *)out, _mm256_add_epi8(_mm256_add_epi8(x, BYTES('A')), shift));
    }
    return done;
}

AVX2 static __m256i between(__m256i bytes, char least, char greatest)
{
    return _mm256_cmpgt_epi8(bytes, BYTES((char)(least - 1))) &
           _mm256_cmpgt_epi8(BYTES((char)(greatest + 1)), bytes);
}

AVX2 static size_t decode_groups(uint8_t *out, const char *in, size_t groups)
{
    const __m256i pack = _mm256_broadcastsi128_si256(
        _mm_setr_epi8(2, 1, 0, 6, 5, 4, 10, 9, 8, 14, 13, 12, -1, -1, -1, -1));
    size_t done = 0;
    for (; done + 8 <= groups; done += 8, in += 32, out += 24) {
        __m256i x = _mm256_loadu_si256((const void *)in);
        __m256i upper = between(x, 'A', 'Z'), lower = between(x, 'a', 'z'),
                digit = between(x, '0', '9');
        __m256i plus = _mm256_cmpeq_epi8(x, BYTES('+')), slash = _mm256_cmpeq_epi8(x, BYTES('/'));
        if (_mm256_movemask_epi8(upper | lower | digit | plus | slash) != -1)
            break;
        x = _mm256_add_epi8(x, (upper & BYTES(-'A')) | (lower & BYTES(26 - 'a')) |
                                   (digit & BYTES(52 - '0')) | (plus & BYTES(62 - '+')) |
                                   (slash & BYTES(63 - '/')));
        x = _mm256_madd_epi16(_mm256_maddubs_epi16(x, WORDS(0x01400140)), WORDS(0x00011000));
        x = _mm256_permutevar8x32_epi32(_mm256_shuffle_epi8(x, pack),
                                        _mm256_setr_epi32(0, 1, 2, 4, 5, 6, 3, 7));
        _mm256_storeu_si256((void *)out, x);
    }
    return done;
}

#define IN_BULK(function, ...) (__builtin_cpu_supports("avx2") ? function(__VA_ARGS__) : 0)
#else
#define IN_BULK(function, ...) 0
#endif

size_t base64_encoded_length(size_t bytes)
{
    return (bytes + 2) / 3 * 4;
}

char *base64_encode(char *out, const void *bytes, size_t length)
{
    const uint8_t *in = bytes;
    size_t done = IN_BULK(encode_groups, out, in, length / 3);
    out += 4 * done;
    for (size_t i = 3 * done; i < length; i += 3) {
        size_t left = length - i;
        uint32_t group = (uint32_t)in[i] << 16 | (left > 1 ? (uint32_t)in[i + 1] << 8 : 0) |
                         (left > 2 ? in[i + 2] : 0);
        for (size_t k = 0; k < 4; k++)
            *out++ = (char)(k <= left ? ALPHABET[group >> (18 - 6 * k) & 63] : '=');
    }
    return out;
}

void base64_quote(Text *json, const void *bytes, size_t length)
{
    text_add(json, "\"");
    char *first = text_room(json, base64_encoded_length(length));
    json->length += (size_t)(base64_encode(first, bytes, length) - first);
    text_add(json, "\"");
}

enum { SPACE = 64, PADDING, INVALID };

static int sextet(long c)
{
    return c >= 'A' && c <= 'Z'                              ? (int)c - 'A'
           : c >= 'a' && c <= 'z'                            ? (int)c - 'a' + 26
           : c >= '0' && c <= '9'                            ? (int)c - '0' + 52
           : c == '+' || c == '-'                            ? 62
           : c == '/' || c == '_'                            ? 63
           : c == ' ' || c == '\n' || c == '\r' || c == '\t' ? SPACE
           : c == '='                                        ? PADDING
                                                             : INVALID;
}

/* Reads one character of a JSON string. */
static long unescape(const char **text, const char *end)
{
    const char *at = (*text)++;
    if (*at != '\\' || end - at < 2)
        return *at;
    if (at[1] == 'u' && end - at >= 6) {
        *text = at + 6;
        return strtol((char[]){at[2], at[3], at[4], at[5], '\0'}, NULL, 16);
    }
    *text = at + 2;
    return at[1] == '/' ? '/' : at[1] == 'n' || at[1] == 'r' || at[1] == 't' ? ' ' : 0;
}

ptrdiff_t base64_decode(void *out, const char *text, size_t length, const char **fault)
{
    uint8_t *next = out;
    const char *end = text + length;
    uint32_t group = 0;
    int held = 0; /* sextets in `group` */
    bool padded = false;
    while (text < end) {
        size_t done =
            held || padded ? 0 : IN_BULK(decode_groups, next, text, (size_t)(end - text) / 4);
        next += 3 * done;
        text += 4 * done;
        if (text == end)
            break;
        *fault = text;
        int value = sextet(unescape(&text, end));
        if (value == INVALID || (padded && value < SPACE))
            return -1;
        padded |= value == PADDING;
        if (value < SPACE) {
            group = group << 6 | (uint32_t)value;
            if (held > 0)
                *next++ = (uint8_t)(group >> (6 - 2 * held));
            held = (held + 1) % 4;
        }
    }
    *fault = end;
    return held == 1 ? -1 : next - (uint8_t *)out;
}

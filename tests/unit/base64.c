#include "engine/base/base64.h"
#include "tests/support/random.h"
#include "tests/support/test.h"

#include <stdlib.h>

enum { LONGEST = 200 }; /* several passes of the vector loops */

static const char STANDARD[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

/* Exactly this size, so that ASan sees a stray access. */
static void *allocate(size_t bytes)
{
    void *block = calloc(MAX(bytes, 1), 1);
    scope_defer(test_scope, free, block);
    return block;
}

static uint8_t *random_bytes(size_t length)
{
    uint8_t *bytes = allocate(length);
    for (size_t i = 0; i < length; i++)
        bytes[i] = (uint8_t)random_bits();
    return bytes;
}

static char *encode_bit_by_bit(const uint8_t *bytes, size_t length)
{
    Text text = {.scope = test_scope};
    for (size_t first = 0; first < 8 * length; first += 6) {
        int sextet = 0;
        for (size_t bit = first; bit < first + 6; bit++)
            sextet = 2 * sextet + (bit < 8 * length && bytes[bit / 8] >> (7 - bit % 8) & 1);
        text_append(&text, &STANDARD[sextet], 1);
    }
    while (text.length % 4)
        text_add(&text, "=");
    return text_string(&text);
}

static void expect_decoding(const char *text, const void *bytes, size_t length)
{
    const char *fault;
    size_t characters = strlen(text);
    void *out = allocate(characters * 3 / 4 + 32);
    ptrdiff_t count =
        base64_decode(out, memcpy(allocate(characters), text, characters), characters, &fault);
    EXPECT(count == (ptrdiff_t)length && !memcmp(out, bytes, length), "%s was misread", text);
}

TEST(every_length_is_encoded_as_the_rfc_says)
{
    ck_assert_str_eq(encode_bit_by_bit((const uint8_t *)"fooba", 5), "Zm9vYmE=");
    for (size_t length = 0; length <= LONGEST; length++) {
        const uint8_t *bytes = random_bytes(length);
        const char *wanted = encode_bit_by_bit(bytes, length);
        ck_assert_uint_eq(base64_encoded_length(length), strlen(wanted));
        char *text = allocate(strlen(wanted));
        ck_assert_ptr_eq(base64_encode(text, bytes, length), text + strlen(wanted));
        EXPECT(!memcmp(text, wanted, strlen(wanted)), "%zu bytes were encoded wrongly", length);
    }
}

TEST(every_length_is_decoded_as_common_encoders_write_it)
{
    static const struct {
        const char *plus, *slash, *padding, *line_break;
    } styles[] = {
        {"+", "/", "=", ""},
        {"-", "_", "", ""},
        {"+", "\\/", "=", "\\r\\n"},
        {"\\u002B", "/", "\\u003d", " "},
    };
    for (size_t length = 0; length <= LONGEST; length++) {
        const uint8_t *bytes = random_bytes(length);
        const char *plain = encode_bit_by_bit(bytes, length);
        for (int k = 0; k < COUNT_OF(styles); k++) {
            Text text = {.scope = test_scope};
            for (int i = 0; plain[i]; i++) {
                text_add(&text, plain[i] == '+'   ? styles[k].plus
                                : plain[i] == '/' ? styles[k].slash
                                : plain[i] == '=' ? styles[k].padding
                                                  : FORMAT("%c", plain[i]));
                text_add(&text, i % 50 == 49 ? styles[k].line_break : "");
            }
            expect_decoding(text_string(&text), bytes, length);
        }
    }
}

static ptrdiff_t fault_in(const char *text)
{
    char out[LONGEST];
    const char *fault;
    return base64_decode(out, text, strlen(text), &fault) < 0 ? fault - text : -1;
}

TEST(a_foreign_character_is_blamed_wherever_it_is)
{
    for (int c = 1; c < 256; c++) {
        if (strchr(STANDARD, c) || strchr("-_= \t\r\n", c))
            continue;
        for (int place = 0; place < 72; place++) {
            char *text = FORMAT("%072d", 0);
            text[place] = (char)c;
            EXPECT(fault_in(text) == place, "byte %d at %d", c, place);
        }
    }
}

TEST(a_lone_character_and_data_after_padding_are_refused)
{
    ck_assert_int_eq(fault_in("Zm9vY"), 5);
    ck_assert_int_eq(fault_in("Zg==Zg=="), 4);
    ck_assert_int_eq(fault_in("Zm\\u00"), 2);
}

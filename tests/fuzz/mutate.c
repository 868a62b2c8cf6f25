#include "tests/fuzz/mutate.h"

#include <stdlib.h>
#include <string.h>

size_t LLVMFuzzerMutate(uint8_t *bytes, size_t length, size_t room);

static unsigned short generator[3];

int pick(int count)
{
    return count > 0 ? (int)(nrand48(generator) % count) : 0;
}

double pick_number(void)
{
    static const double edges[] = {
        -0.5,   0.5,    1e-30,      16,     17,         64,         255,     256,     257,
        1000,   4096,   32768,      46341,  65535,      65536,      1e6,     0x1p24,  0x1p28,
        0x1p29, 0x1p30, 0x1p30 - 1, 0x1p31, 0x1p30 + 1, 0x1p31 - 1, -0x1p31, -0x1p30, 1 - 0x1p31,
        0x1p32, 0x1p53, 1e19,       3e38,   -3e38,      1e300};
    return pick(3) ? pick(12) - 3 : PICK(edges);
}

void put_member(cJSON *object, const char *key, cJSON *value)
{
    cJSON_DeleteItemFromObjectCaseSensitive(object, key);
    if (!cJSON_IsObject(object) || !cJSON_AddItemToObject(object, key, value))
        cJSON_Delete(value);
}

size_t json_prefix_length(const char *bytes, size_t length)
{
    const char *end;
    cJSON *json = cJSON_ParseWithLengthOpts(bytes, length, &end, false);
    size_t prefix = json ? (size_t)(end - bytes) : length;
    cJSON_Delete(json);
    return prefix;
}

typedef struct {
    cJSON *parent, *item;
} Place;

typedef struct {
    Scope *scope;
    Text head, tail;
    cJSON *root; /* NULL if the input has no JSON */
    LIST(Place) places;
} Document;

static void delete_root(void *document)
{
    cJSON_Delete(((Document *)document)->root);
}

static void list_places(Document *d, cJSON *parent)
{
    for (cJSON *item = parent->child; item; item = item->next) {
        PUSH(d->scope, d->places, (Place){parent, item});
        list_places(d, item);
    }
}

static Document *read_document(Scope *scope, const uint8_t *input, size_t length)
{
    Document *d = NEW(scope, Document, 1);
    d->scope = d->head.scope = d->tail.scope = scope;
    scope_defer(scope, delete_root, d);
    const char *bytes = (const char *)input, *end;
    size_t head = 0;
    while (head < length && bytes[head] != '{' && bytes[head] != '[')
        head++;
    d->root = cJSON_ParseWithLengthOpts(bytes + head, length - head, &end, false);
    if (d->root) {
        text_append(&d->head, bytes, head);
        text_append(&d->tail, end, (size_t)(bytes + length - end));
        list_places(d, d->root);
    }
    return d;
}

/* Returns 0 if it does not fit. */
static size_t write_document(Document *d, uint8_t *output, size_t room)
{
    json_print(&d->head, d->root);
    text_append(&d->head, text_string(&d->tail), d->tail.length);
    if (d->head.length > room)
        return 0;
    memcpy(output, d->head.bytes, d->head.length);
    return d->head.length;
}

static Place pick_place(const Document *d)
{
    return d->places.at[pick(d->places.count)];
}

static void replace(Place place, cJSON *value)
{
    cJSON_free(value->string);
    value->string = place.item->string;
    place.item->string = NULL;
    cJSON_ReplaceItemViaPointer(place.parent, place.item, value);
}

/* A value that stands under the same key or, failing that, is of the same type. */
static const cJSON *pick_alike(const Document *d, const cJSON *item)
{
    enum { TRIES = 40 };
    const cJSON *other = NULL;
    for (int i = 0; i < 2 * TRIES; i++) {
        other = pick_place(d).item;
        if (i < TRIES && item->string ? other->string && !strcmp(other->string, item->string)
                                      : other->type == item->type)
            break;
    }
    return other;
}

/* libFuzzer knows the strings that the product compared this one with. */
static cJSON *mutated_string(const char *string)
{
    char text[200];
    size_t length = strnlen(string, sizeof text - 1);
    memcpy(text, string, length);
    text[LLVMFuzzerMutate((uint8_t *)text, length, sizeof text - 1)] = '\0';
    return cJSON_CreateString(text);
}

static cJSON *odd_value(void)
{
    static const char *const values[] = {"null", "true",  "false", "[]",      "{}",
                                         "\"\"", "[[]]",  "[0]",   "\"NaN\"", "\"-Infinity\"",
                                         "[-1]", "[1,1]", "[null]"};
    return cJSON_Parse(PICK(values));
}

static void add_sibling(Place place, const cJSON *value)
{
    cJSON *copy = cJSON_Duplicate(value, true);
    if (cJSON_IsObject(place.parent))
        cJSON_AddItemToObject(place.parent, value->string ? value->string : "", copy);
    else
        cJSON_AddItemToArray(place.parent, copy);
}

static void mutate_place(Document *d, Place place)
{
    cJSON *item = place.item;
    int choice = pick(16);
    if (choice < 9 && cJSON_IsNumber(item)) {
        replace(place, cJSON_CreateNumber(choice < 2 ? item->valuedouble + 2 * choice - 1
                                                     : pick_number()));
    } else if (choice < 9 && cJSON_IsBool(item)) {
        replace(place, cJSON_CreateBool(!cJSON_IsTrue(item)));
    } else if (choice < 2 && cJSON_IsString(item)) {
        replace(place, mutated_string(item->valuestring));
    } else if (choice < 2 && item->child) { /* all numbers of a list alike, as in a shape */
        double number = pick_number();
        for (cJSON *element = item->child; element; element = element->next)
            if (cJSON_IsNumber(element))
                cJSON_SetNumberHelper(element, number);
    } else if (choice == 2 && item->child) {
        for (int dropped = pick(cJSON_GetArraySize(item)); dropped > 0; dropped--)
            cJSON_DeleteItemFromArray(item, cJSON_GetArraySize(item) - 1);
    } else if (choice < 10) {
        replace(place, cJSON_Duplicate(pick_alike(d, item), true));
    } else if (choice < 12) {
        cJSON_Delete(cJSON_DetachItemViaPointer(place.parent, item));
    } else if (choice < 14) {
        add_sibling(place, choice == 12 ? item : pick_alike(d, item));
    } else if (choice == 14) {
        cJSON *list = cJSON_CreateArray();
        cJSON_AddItemToArray(list, cJSON_Duplicate(item, true));
        replace(place, list);
    } else {
        replace(place, odd_value());
    }
}

/* Weights hold a graph model's axes and sizes. */
static void mutate_tail(Text *tail)
{
    double number = pick_number();
    int32_t word = (int32_t)MAX(MIN(number, INT32_MAX), INT32_MIN);
    size_t words_before_end = 1 + (size_t)pick((int)(tail->length / sizeof word));
    memcpy(tail->bytes + tail->length - words_before_end * sizeof word, &word, sizeof word);
}

static void seed_generator(unsigned seed)
{
    memcpy(generator + 1, &seed, sizeof seed);
    generator[0] = 0;
}

/* Nothing here fails the scope but a lack of memory, which may as well end the program. */
size_t mutate(uint8_t *bytes, size_t length, size_t room, unsigned seed, bool has_nodes)
{
    seed_generator(seed);
    Scope scope = {0};
    Document *d = read_document(&scope, bytes, length);
    size_t written = 0;
    if (d->places.count && pick(has_nodes || length > 2000 ? 16 : 2)) {
        if (has_nodes && pick(2))
            mutate_request(&scope, d->root);
        else if (d->tail.length > sizeof(int32_t) && !pick(4))
            mutate_tail(&d->tail);
        else
            mutate_place(d, pick_place(d));
        written = write_document(d, bytes, room);
    }
    scope_free(&scope);
    return written ? written : LLVMFuzzerMutate(bytes, length, room);
}

size_t cross(const uint8_t *first, size_t first_length, const uint8_t *second, size_t second_length,
             uint8_t *child, size_t room, unsigned seed)
{
    seed_generator(seed);
    Scope scope = {0};
    Document *d = read_document(&scope, first, first_length);
    const Document *donor = read_document(&scope, second, second_length);
    size_t written = 0;
    if (d->places.count && donor->places.count) {
        Place place = pick_place(d);
        const cJSON *graft = pick_alike(donor, place.item);
        if (pick(4))
            replace(place, cJSON_Duplicate(graft, true));
        else
            add_sibling(place, graft);
        written = write_document(d, child, room);
    }
    scope_free(&scope);
    return written;
}

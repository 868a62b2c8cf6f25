/* The skeleton asks for one entry at a time, and the machine is quick only on many. So entries are
 * read through a small cache, and are written in runs. */
#include "engine/device/interpreter/merge.h"

#include "shaders/native/dialect.h"

enum { KEY_AT, PLACE_AT, PUT };
enum { LINE = 64, LINES = 61 };

typedef struct {
    int first; /* of its entries, or -1 */
    int values[LINE];
} Line;

typedef struct {
    Machine *m;
    const Layout *layout;
    Line lines[2][LINES]; /* of keys, and of places */
    int first, count;     /* of the entries that wait to be written */
    int keys[LINE + CHUNK], places[LINE + CHUNK];
} Merger;

static int entry_at(Merger *merger, int routine, int i)
{
    Line *line = &merger->lines[routine][i / LINE % LINES];
    if (line->first != i - i % LINE) {
        line->first = i - i % LINE;
        int count = MIN(LINE, merger->layout->merge.entries - line->first);
        memcpy(line->values, machine_call(merger->m, routine, &BY_LANE(line->first), 1, count),
               (size_t)count * sizeof(int));
    }
    return line->values[i % LINE];
}

static void flush(Merger *merger)
{
    if (merger->count)
        machine_call(
            merger->m, PUT,
            (Cell[]){BY_LANE(merger->first), ELEMENTS(merger->keys), ELEMENTS(merger->places)}, 1,
            merger->count);
    merger->count = 0;
}

static void put_entry(Merger *merger, int i, int key, int place)
{
    if (merger->count == LINE || i != merger->first + merger->count)
        flush(merger);
    merger->first = i - merger->count;
    merger->keys[merger->count] = key;
    merger->places[merger->count++] = place;
}

#define OPERANDS Merger *merger,
#define key_at(i) entry_at(merger, KEY_AT, i)
#define place_at(i) entry_at(merger, PLACE_AT, i)
#define put(...) put_entry(merger, __VA_ARGS__)
#define min MIN
#define max MAX
#define LENGTH merger->layout->merge.length
#define RUN merger->layout->merge.run
#define MERGED_LENGTH merger->layout->merge.merged_length
#define MERGED_RUN merger->layout->merge.merged_run
#define PAIRS merger->layout->merge.pairs
#define STRETCH merger->layout->merge.stretch
#define STRETCHES merger->layout->merge.stretches
#include "shaders/merge.glsl"

void merge_interpreted(Machine *m, const Layout *layout, int begin, int end)
{
    Merger merger;
    merger.m = m;
    merger.layout = layout;
    merger.first = merger.count = 0;
    for (int i = 0; i < LINES; i++)
        merger.lines[KEY_AT][i].first = merger.lines[PLACE_AT][i].first = -1;
    for (int item = begin; item < end; item++)
        compute(&merger, item);
    flush(&merger);
}

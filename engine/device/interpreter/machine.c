#include "engine/device/interpreter/machine.h"

#include <assert.h>

enum { MOST_STACK_BYTES = 1 << 20 };

/* How much of a block a value may differ over. */
typedef enum { NOWHERE, OVER_ROWS, OVER_ELEMENTS } Variation;

static size_t width_of(DType dtype)
{
    return dtype == DT_FLOAT32 || dtype == DT_INT32 ? 4 : 8;
}

static Variation variation(const Cell *x)
{
    return x->reach == DATA_BY_ELEMENT || x->lane_step ? OVER_ELEMENTS
           : x->reach || x->row_step                   ? OVER_ROWS
                                                       : NOWHERE;
}

static bool is_only_data(const Cell *x)
{
    return !x->base.bits && !x->row_step && !x->lane_step;
}

static void *take_buffer(Machine *m, Cell *y)
{
    assert(m->spare_count > 0);
    y->data = y->buffer = m->spare[--m->spare_count];
    return y->buffer;
}

static void release(Machine *m, Cell *x)
{
    if (x->buffer)
        m->spare[m->spare_count++] = x->buffer;
    x->buffer = NULL;
}

/* Of a value of 32 bits, leaving out any data by element: what it is in each row's first lane. */
static const uint32_t *row_starts(const Machine *m, const Cell *x, uint32_t *starts)
{
    const uint32_t *data = x->reach == DATA_BY_ROW ? x->data : NULL;
    if (data && !x->base.bits && !x->row_step)
        return data;
    m->blocks->count_up(starts, &(uint32_t){(uint32_t)x->base.i}, 1, m->rows, x->row_step);
    for (int r = 0; data && r < m->rows; r++)
        starts[r] += data[r];
    return starts;
}

/* The value of every element. `room` is a buffer, which it uses if it must. */
static const void *elements_of(const Machine *m, const Cell *x, size_t width, void *room)
{
    if (x->reach == DATA_BY_ELEMENT && is_only_data(x))
        return x->data;
    if (width == 8) {
        uint64_t *out = room;
        for (int r = 0; r < m->rows; r++)
            for (int l = 0; l < m->lanes; l++)
                *out++ = x->data ? ((const uint64_t *)x->data)[r] : x->base.bits;
        return room;
    }
    uint32_t *out = room;
    m->blocks->count_up(out, row_starts(m, x, m->scratch[SCRATCH_BUFFERS - 1]), m->rows, m->lanes,
                        x->lane_step);
    for (int i = 0; x->reach == DATA_BY_ELEMENT && i < m->rows * m->lanes; i++)
        out[i] += ((const uint32_t *)x->data)[i];
    return out;
}

static Stream stream_of(const Machine *m, const Cell *x, size_t width, Variation over, void *room)
{
    if (variation(x) != NOWHERE)
        return (Stream){over == OVER_ELEMENTS ? elements_of(m, x, width, room)
                        : width == 8          ? x->data
                                              : row_starts(m, x, room),
                        CHUNK};
    if (width == 8)
        for (int i = 0; i < CHUNK; i++)
            ((uint64_t *)room)[i] = x->base.bits;
    else
        m->blocks->count_up(room, &(uint32_t){(uint32_t)x->base.i}, 1, CHUNK, 0);
    return (Stream){room, 0};
}

/* `widths` are those of the inputs. */
static void apply(Machine *m, Elementwise *loop, Cell *y, size_t width, int inputs,
                  const Cell *const in[3], const size_t widths[3])
{
    Variation over = NOWHERE;
    for (int i = 0; i < inputs; i++)
        over = MAX(over, variation(in[i]));
    Stream streams[3] = {{m}, {m}, {m}};
    for (int i = 0; i < inputs; i++)
        streams[i] = stream_of(m, in[i], widths[i], over, m->scratch[i]);
    *y = (Cell){0};
    if (over == NOWHERE) {
        loop(m->scratch[SCRATCH_BUFFERS - 1], streams, 1);
        memcpy(&y->base, m->scratch[SCRATCH_BUFFERS - 1], width);
        return;
    }
    y->reach = over == OVER_ROWS ? DATA_BY_ROW : DATA_BY_ELEMENT;
    loop(take_buffer(m, y), streams, over == OVER_ROWS ? m->rows : m->rows * m->lanes);
}

static const size_t WORDS[3] = {4, 4, 4};

/* Makes y the value of an input, whose buffer it takes over if nothing else will need that. */
static void pass_on(Machine *m, Ref ref, Cell *y, Ref input)
{
    Cell *x = &m->cells[input];
    *y = *x;
    if (x->buffer && m->last_use[input] == ref)
        x->buffer = NULL;
    else if (x->buffer)
        memcpy(take_buffer(m, y), x->data,
               (size_t)(x->reach == DATA_BY_ROW ? m->rows : m->rows * m->lanes) *
                   width_of(m->definition->instructions[ref].dtype));
}

static void add_term(Machine *m, Ref ref, const Instruction *x)
{
    static const Cell zero, one = {.base.i = 1};
    const Cell *a = x->in[0] ? &m->cells[x->in[0]] : &zero, *b = &m->cells[x->in[1]];
    uint32_t factor = (uint32_t)(x->in[2] ? &m->cells[x->in[2]] : &one)->base.i;
    Cell *y = &m->cells[ref];
    if (b->reach) {
        Cell parts[] = {{.reach = a->reach, .data = a->data},
                        {.reach = b->reach, .data = b->data},
                        SAME((int32_t)factor)};
        apply(m, m->blocks->others[DO_TERM][DT_INT32], y, 4, 3,
              (const Cell *[]){&parts[0], &parts[1], &parts[2]}, WORDS);
    } else if (a->reach) {
        pass_on(m, ref, y, x->in[0]);
    } else {
        *y = zero;
    }
    y->base.i = (int32_t)((uint32_t)a->base.i + factor * (uint32_t)b->base.i);
    y->row_step = a->row_step + factor * b->row_step;
    y->lane_step = a->lane_step + factor * b->lane_step;
}

/* Whether an int has no data, and lies in [least, least + count) throughout the block. */
static bool stays_within(const Machine *m, const Cell *x, int64_t least, int64_t count)
{
    int64_t down = (int64_t)(int32_t)x->row_step * (m->rows - 1),
            across = (int64_t)(int32_t)x->lane_step * (m->lanes - 1);
    return !x->reach && x->base.i + MIN(down, 0) + MIN(across, 0) >= least &&
           x->base.i + MAX(down, 0) + MAX(across, 0) < least + count;
}

/* Returns false unless the result follows from the steps alone, as it mostly does. */
static bool divide_quickly(Machine *m, Ref ref, const Instruction *x)
{
    const Cell *a = &m->cells[x->in[0]];
    Cell *y = &m->cells[ref];
    int32_t divisor = m->cells[x->in[1]].base.i;
    if (divisor == 1 && x->action == DO_QUOTIENT) {
        pass_on(m, ref, y, x->in[0]);
        return true;
    }
    int32_t quotient = a->base.i / divisor;
    if (divisor > 1 && (a->lane_step || a->base.i < 0 ||
                        !stays_within(m, a, (int64_t)quotient * divisor, divisor)))
        return false;
    *y = x->action == DO_QUOTIENT ? SAME(quotient)
         : divisor == 1           ? SAME(0)
                                  : (Cell){.base.i = a->base.i % divisor, .row_step = a->row_step};
    return true;
}

static bool always_holds(const Machine *m, const Cell *condition)
{
    if (condition->reach != DATA_BY_ROW)
        return variation(condition) == NOWHERE && condition->base.i;
    int all = 1;
    for (int r = 0; r < m->rows; r++)
        all &= ((const int *)condition->data)[r];
    return all;
}

/* Padding replaces a few whole rows by one value. Returns false if this pick is not of that kind.
 */
static bool pick_rows(Machine *m, Ref ref, const Instruction *x, const Cell *const in[3])
{
    if (in[0]->reach != DATA_BY_ROW || in[1]->reach != DATA_BY_ELEMENT || !is_only_data(in[1]) ||
        !in[1]->buffer || variation(in[2]) != NOWHERE || width_of(x->dtype) != 4)
        return false;
    const int *holds = in[0]->data;
    Cell *y = &m->cells[ref];
    pass_on(m, ref, y, x->in[1]);
    uint32_t *out = y->buffer;
    for (int r = 0; r < m->rows; r++, out += m->lanes)
        for (int l = 0; !holds[r] && l < m->lanes; l++)
            out[l] = (uint32_t)in[2]->base.i;
    return true;
}

static void compute(Machine *m, Ref ref, const Instruction *x)
{
    Cell *y = &m->cells[ref];
    const Cell *in[3];
    for (int i = 0; i < 3; i++)
        in[i] = &m->cells[x->in[i]]; /* a missing one is zero */
    size_t width = width_of(x->dtype),
           operand = x->action == DO_CALL ? width_of(x->operands) : width;
    Elementwise *loop = m->blocks->others[x->action][x->dtype];
    if (x->action == DO_CALL && variation(in[0]) == NOWHERE && variation(in[1]) == NOWHERE) {
        *y = (Cell){function_evaluate(x->detail, x->operands, in[0]->base, in[1]->base)};
    } else if (x->action == DO_BELOW && !variation(in[1]) &&
               stays_within(m, in[0], 0, in[1]->base.i)) {
        *y = SAME(1);
    } else if (x->action == DO_PICK && always_holds(m, in[0])) {
        pass_on(m, ref, y, x->in[1]);
    } else if (x->action == DO_PICK && pick_rows(m, ref, x, in)) {
        return;
    } else if ((x->action != DO_QUOTIENT && x->action != DO_REST) || !divide_quickly(m, ref, x)) {
        if (x->action == DO_CALL)
            loop = m->blocks->calls[x->detail][x->operands];
        if (x->action == DO_MULTIPLY_ADD && !x->in[2])
            loop = m->blocks->calls[FN_multiply][x->dtype];
        apply(m, loop, y, width,
              x->in[2]   ? 3
              : x->in[1] ? 2
                         : 1,
              in, (size_t[]){x->action == DO_PICK ? 4 : operand, operand, operand});
    }
}

static bool is_contiguous(const Machine *m, const Cell *address)
{
    return !address->reach && (address->lane_step == 1 || m->lanes == 1) &&
           (address->row_step == (uint32_t)m->lanes || m->rows == 1);
}

/* An address may lie in the margin before the tensor. */
static char *element_at(char *tensor, uint32_t address, size_t width)
{
    return tensor + (int32_t)address * (ptrdiff_t)width;
}

/* Copies elements between a tensor and a block, where the condition holds if there is one. It is
 * inlined for each width, so that a copy is one move. */
static inline __attribute__((always_inline)) void move_each(char *tensor, char *block, size_t width,
                                                            bool stores, const uint32_t *addresses,
                                                            const int *holds, int count)
{
    for (int i = 0; i < count; i++, block += width)
        if (!holds || holds[i])
            memcpy(stores ? element_at(tensor, addresses[i], width) : block,
                   stores ? block : element_at(tensor, addresses[i], width), width);
}

static void gather(void *out, void *tensor, size_t width, const uint32_t *addresses,
                   const int *holds, int count)
{
    if (width == 4)
        move_each(tensor, out, 4, false, addresses, holds, count);
    else
        move_each(tensor, out, 8, false, addresses, holds, count);
}

static void load(Machine *m, Ref ref, const Instruction *x)
{
    const Cell *address = &m->cells[x->in[0]];
    Cell *y = &m->cells[ref];
    size_t width = width_of(x->dtype);
    char *tensor = m->tensors[x->detail];
    int count = m->rows * m->lanes;
    *y = (Cell){.reach = DATA_BY_ELEMENT};
    if (x->in[1] && !always_holds(m, &m->cells[x->in[1]])) {
        const void *outside = elements_of(m, &m->cells[x->in[2]], width, take_buffer(m, y));
        assert(outside == y->buffer);
        gather(y->buffer, tensor, width, elements_of(m, address, 4, m->scratch[0]),
               elements_of(m, &m->cells[x->in[1]], 4, m->scratch[1]), count);
    } else if (variation(address) == NOWHERE) {
        *y = (Cell){0};
        memcpy(&y->base, element_at(tensor, (uint32_t)address->base.i, width), width);
    } else if (variation(address) == OVER_ROWS) {
        y->reach = DATA_BY_ROW;
        gather(take_buffer(m, y), tensor, width, row_starts(m, address, m->scratch[0]), NULL,
               m->rows);
    } else if (is_contiguous(m, address)) {
        const void *first = y->data = element_at(tensor, (uint32_t)address->base.i, width);
        if (count % CHUNK)
            memcpy(take_buffer(m, y), first, (size_t)count * width);
    } else if (address->reach != DATA_BY_ELEMENT && address->lane_step == 1 && m->lanes >= 4) {
        const uint32_t *starts = row_starts(m, address, m->scratch[0]);
        char *out = take_buffer(m, y);
        if (width == 4)
            m->blocks->copy_rows(y->buffer, (const uint32_t *)tensor, starts, m->rows, m->lanes);
        for (size_t r = 0, bytes = (size_t)m->lanes * width; width == 8 && r < (size_t)m->rows; r++)
            memcpy(out + r * bytes, element_at(tensor, starts[r], width), bytes);
    } else {
        gather(take_buffer(m, y), tensor, width, elements_of(m, address, 4, m->scratch[0]), NULL,
               count);
    }
}

static void store(const Machine *m, const Instruction *x)
{
    assert(!x->in[1] && "only GLSL guards its stores");
    const Cell *address = &m->cells[x->in[0]];
    size_t width = width_of(x->dtype), row_bytes = (size_t)m->lanes * width;
    char *tensor = m->tensors[x->detail],
         *values = (char *)elements_of(m, &m->cells[x->in[2]], width, m->scratch[1]);
    if (is_contiguous(m, address)) {
        memcpy(element_at(tensor, (uint32_t)address->base.i, width), values,
               (size_t)m->rows * row_bytes);
    } else if (address->reach != DATA_BY_ELEMENT && address->lane_step == 1 && m->lanes >= 4) {
        const uint32_t *starts = row_starts(m, address, m->scratch[0]);
        for (size_t r = 0; r < (size_t)m->rows; r++)
            memcpy(element_at(tensor, starts[r], width), values + r * row_bytes, row_bytes);
    } else if (width == 4) {
        move_each(tensor, values, 4, true, elements_of(m, address, 4, m->scratch[0]), NULL,
                  m->rows * m->lanes);
    } else {
        move_each(tensor, values, 8, true, elements_of(m, address, 4, m->scratch[0]), NULL,
                  m->rows * m->lanes);
    }
}

static void take_argument(const Machine *m, Cell *y, Cell given)
{
    *y = given;
    y->row_step = m->rows > 1 ? y->row_step : 0;
    y->lane_step = m->lanes > 1 ? y->lane_step : 0;
}

/* Returns the routine's last instruction. */
static Ref run_routine(Machine *m, int routine, const Cell *arguments)
{
    if (m->result)
        release(m, m->result);
    for (Ref ref = m->routines[routine] + 1;; ref++) {
        const Instruction *x = &m->definition->instructions[ref];
        if (x->action == DO_RETURN) {
            m->result = &m->cells[x->in[0]];
            return ref;
        }
        switch (x->action) {
        case DO_NUMBER:
        case DO_PARAMETER:
            continue;
        case DO_ARGUMENT:
            take_argument(m, &m->cells[ref], arguments[x->variant]);
            continue;
        case DO_TERM:
            add_term(m, ref, x);
            break;
        case DO_NAME:
            pass_on(m, ref, &m->cells[ref], x->in[0]);
            break;
        case DO_LOAD:
            load(m, ref, x);
            break;
        case DO_STORE:
            store(m, x);
            break;
        default:
            compute(m, ref, x);
        }
        for (int i = 0; i < 3; i++)
            if (m->last_use[x->in[i]] == ref)
                release(m, &m->cells[x->in[i]]);
        if (!m->last_use[ref])
            release(m, &m->cells[ref]);
    }
}

const void *machine_call(Machine *m, int routine, const Cell *arguments, int rows, int lanes)
{
    m->rows = rows;
    m->lanes = lanes;
    const Instruction *code = m->definition->instructions;
    Ref result = code[run_routine(m, routine, arguments)].in[0];
    return result ? elements_of(m, m->result, width_of(code[result].dtype), m->scratch[0]) : NULL;
}

/* Finds the routines, the constants and the last uses. Returns how many buffers it may hold. */
static int prepare(Machine *m, const int32_t *parameters, size_t *widest)
{
    const Instruction *code = m->definition->instructions;
    int count = m->definition->instruction_count, routines = 0, held = 0, most = 0;
    for (Ref ref = 0; ref < count; ref++) {
        const Instruction *x = &code[ref];
        m->cells[ref] = SAME(x->action == DO_NUMBER ? x->detail : 0);
        if (x->action == DO_PARAMETER)
            memcpy(&m->cells[ref].base, parameters + x->detail, width_of(x->dtype));
        if (x->action == DO_ROUTINE)
            m->routines[routines++] = ref;
        *widest = MAX(*widest, width_of(x->dtype));
        m->last_use[ref] = 0;
        for (int i = 0; i < 3; i++)
            m->last_use[x->in[i]] = ref;
    }
    for (Ref ref = 1; ref < count; ref++) {
        const Ref *in = code[ref].in;
        most = MAX(most, held + 1);
        held += code[ref].action > DO_PARAMETER && m->last_use[ref];
        for (int i = 0; i < 3; i++)
            held -= code[in[i]].action > DO_PARAMETER && m->last_use[in[i]] == ref &&
                    (i < 1 || in[i] != in[0]) && (i < 2 || in[2] != in[1]);
    }
    return most;
}

void machine_use(const Blocks *blocks, const Kernel *kernel, void *const *tensors, int begin,
                 int end, void (*work)(Machine *, const Layout *, int, int))
{
    const KernelDefinition *definition = kernel->definition;
    Cell cells[definition->instruction_count];
    Ref last_use[definition->instruction_count];
    Machine m = {blocks, definition, tensors, .cells = cells, .last_use = last_use};
    size_t widest = 4, buffers = (size_t)prepare(&m, kernel->parameters, &widest) + SCRATCH_BUFFERS;
    m.block = (int)MAX(MIN(LARGEST_BLOCK, MOST_STACK_BYTES / buffers / widest) / (4 * CHUNK), 1) *
              4 * CHUNK;

    size_t bytes = (size_t)(m.block + CHUNK) * widest;
    _Alignas(64) char memory[buffers * bytes];
    void *spare[buffers];
    m.spare = spare;
    for (size_t i = 0; i < buffers; i++)
        *(i < SCRATCH_BUFFERS ? &m.scratch[i] : &spare[m.spare_count++]) = memory + i * bytes;
    work(&m, &kernel->layout, begin, end);
}

#include "engine/compile/emit/index.h"

#include <stdlib.h>

typedef struct Variable {
    int id;
    Range range;
    Ref value; /* 0 for a quotient or rest that is not yet computed */
    const Index *dividend;
    int divisor, axis;
    const void *place;
    const struct Variable *quotient; /* set in a rest */
} Variable;

typedef struct {
    Variable *variable;
    int64_t factor;
} Term;

struct Index {
    int64_t constant;
    int64_t count;
    Term terms[]; /* by variable id, with no zero factors */
};

static const Range ANY_INT = {INT32_MIN, INT32_MAX};

enum { ROLE_FACTOR = -1, ROLE_TERM = -2 }; /* a divisor's role is its axis */

Code code_create(Listing *listing)
{
    return (Code){listing->scope, listing, {listing->scope}, {listing->scope}};
}

static Index *draft(Code *code, int64_t constant, int64_t room)
{
    Index *index = scope_alloc(code->scope, sizeof(Index) + (size_t)room * sizeof(Term));
    index->constant = constant;
    return index;
}

static const Index *intern(Code *code, const Index *index)
{
    return table_entry(&code->indices, index, sizeof(Index) + (size_t)index->count * sizeof(Term))
        ->key;
}

const Index *index_constant(Code *code, int64_t value)
{
    return intern(code, draft(code, value, 0));
}

static const Index *new_variable(Code *code, Variable variable)
{
    variable.id = code->variables++;
    Index *index = draft(code, 0, 1);
    index->terms[index->count++] = (Term){scope_copy(code->scope, &variable, sizeof variable), 1};
    return intern(code, index);
}

const Index *index_variable(Code *code, Ref value, Range range)
{
    return new_variable(code, (Variable){.value = value, .range = range});
}

Range index_range(const Index *index)
{
    Range range = {index->constant, index->constant};
    for (int i = 0; i < index->count; i++) {
        Term term = index->terms[i];
        int64_t a = term.factor * term.variable->range.least;
        int64_t b = term.factor * term.variable->range.greatest;
        range.least += MIN(a, b);
        range.greatest += MAX(a, b);
    }
    return range;
}

bool index_within(const Index *index, int64_t size)
{
    Range range = index_range(index);
    return range.least >= 0 && range.greatest < size;
}

bool index_is_constant(const Index *index)
{
    return index->count == 0;
}

int index_lane(const Index *index)
{
    for (int i = 0; i < index->count; i++)
        if (index->terms[i].factor % 4)
            return -1;
    return (int)(index->constant & 3);
}

static int64_t lane_factor(const Code *code, const Index *index)
{
    for (int i = 0; i < index->count && code->lane; i++)
        if (index->terms[i].variable == code->lane->terms[0].variable)
            return index->terms[i].factor;
    return 0;
}

bool index_follows_lane(const Code *code, const Index *index)
{
    return lane_factor(code, index);
}

/* A bound on the index, on every partial sum of it, and on its factors. */
static double reach(const Index *index)
{
    double total = (double)llabs(index->constant);
    for (int i = 0; i < index->count; i++) {
        Range range = index->terms[i].variable->range;
        total += (double)llabs(index->terms[i].factor) *
                 (double)MAX(MAX(-range.least, range.greatest), 1);
    }
    return total;
}

/* d * (x / d) + x % d is x. */
static const Index *undo_division(Code *code, Index *sum)
{
    for (int r = 0; r < sum->count && !code->listing->any_size; r++) {
        Term rest = sum->terms[r];
        for (int q = 0; q < r && rest.variable->quotient; q++) {
            if (sum->terms[q].variable != rest.variable->quotient ||
                sum->terms[q].factor != rest.factor * rest.variable->divisor)
                continue;
            Index *others = draft(code, sum->constant, sum->count);
            for (int i = 0; i < sum->count; i++)
                if (i != q && i != r)
                    others->terms[others->count++] = sum->terms[i];
            return index_add(code, others, rest.factor, rest.variable->dividend);
        }
    }
    return intern(code, sum);
}

const Index *index_add(Code *code, const Index *a, int64_t factor, const Index *b)
{
    /* Only reads far out of range get this large. They may wrap, as their values go unused. */
    if (reach(a) + (double)llabs(factor) * reach(b) > 2.0 * INT32_MAX) {
        Instruction sum = {DO_TERM, .in = {index_value(code, a)}};
        sum.in[1] =
            listing_add(code->listing, (Instruction){DO_NAME, .in = {index_value(code, b)}});
        sum.in[2] = listing_size(code->listing, code->place, ROLE_FACTOR, (int)factor);
        Ref value = listing_add(code->listing, sum);
        return index_variable(
            code, listing_add(code->listing, (Instruction){DO_NAME, .in = {value}}), ANY_INT);
    }
    Index *sum = draft(code, a->constant + factor * b->constant, a->count + b->count);
    for (int i = 0, j = 0; i < a->count || j < b->count;) {
        int left = i < a->count ? a->terms[i].variable->id : INT32_MAX;
        int right = j < b->count ? b->terms[j].variable->id : INT32_MAX;
        Term term = {left <= right ? a->terms[i].variable : b->terms[j].variable, 0};
        term.factor += left <= right ? a->terms[i++].factor : 0;
        term.factor += right <= left ? factor * b->terms[j++].factor : 0;
        if (term.factor)
            sum->terms[sum->count++] = term;
    }
    return undo_division(code, sum);
}

const Index *index_affine(Code *code, int64_t factor, const Index *a, int64_t term)
{
    return index_add(code, index_constant(code, term), factor, a);
}

/* Takes out the multiples of the divisor, leaving a rest whose least value is in [0, divisor). */
static Division split(Code *code, const Index *index, int64_t divisor)
{
    Index *whole = draft(code, 0, index->count), *rest = draft(code, index->constant, index->count);
    for (int i = 0; i < index->count; i++) {
        Term term = index->terms[i];
        if (term.factor % divisor)
            rest->terms[rest->count++] = term;
        else
            whole->terms[whole->count++] = (Term){term.variable, term.factor / divisor};
    }
    int64_t least = index_range(rest).least;
    whole->constant = least / divisor - (least % divisor < 0);
    rest->constant -= whole->constant * divisor;
    return (Division){intern(code, whole), intern(code, rest)};
}

/* A division at run time, of the index read as unsigned. */
static Division divide_plainly(Code *code, const Index *index, int divisor)
{
    bool any_size = code->listing->any_size;
    int64_t key[] = {(intptr_t)index, divisor, any_size ? (intptr_t)code->place : 0};
    Division *known = table_get(&code->quotients, key, sizeof key);
    if (known)
        return *known;
    Range range = index_within(index, UINT32_MAX) ? index_range(index) : (Range){0, UINT32_MAX};
    if (index_follows_lane(code, index) && (!code->lane_divisor || divisor < code->lane_divisor))
        code->lane_divisor = divisor;
    Variable variable = {
        .dividend = index, .divisor = divisor, .axis = code->axis, .place = code->place};
    variable.range = (Range){range.least / divisor, range.greatest / divisor};
    Division division = {.quotient = new_variable(code, variable)};
    variable.range = (Range){0, divisor - 1};
    variable.quotient = division.quotient->terms[0].variable;
    division.rest = new_variable(code, variable);
    table_entry(&code->quotients, key, sizeof key)->value =
        scope_copy(code->scope, &division, sizeof division);
    return division;
}

int greatest_common_divisor(int64_t a, int64_t b)
{
    return b ? greatest_common_divisor(b, a % b) : (int)a;
}

/* (4 i + 1) / 12 is i / 3, with the rest 4 (i % 3) + 1, whose lane is still known. */
static Division divide_by_factors(Code *code, const Index *index, int divisor)
{
    for (int i = 0; i < index->count; i++) {
        int common = greatest_common_divisor(llabs(index->terms[i].factor), divisor);
        Division low = split(code, index, common);
        if (common > 1 && index_within(low.rest, common)) {
            Division high = index_divide(code, low.quotient, divisor / common);
            return (Division){high.quotient, index_add(code, low.rest, common, high.rest)};
        }
    }
    return divide_plainly(code, index, divisor);
}

/* The lane goes whole into the quotient or into the rest, and the other terms are divided at run
 * time. In GLSL, the place within a vector stands for the lane. */
static Division divide_for_any_size(Code *code, const Index *index, int divisor)
{
    int64_t step = lane_factor(code, index);
    if (step && step % divisor == 0) {
        const Index *others = index_add(code, index, -step, code->lane);
        if (!index_within(others, INT32_MAX) || !index_within(index, INT32_MAX))
            return divide_plainly(code, index, divisor);
        Division low = index_is_constant(others) ? split(code, others, divisor)
                                                 : divide_plainly(code, others, divisor);
        return (Division){index_add(code, low.quotient, step / divisor, code->lane), low.rest};
    }
    int64_t span = step ? llabs(step) * (index_range(code->lane).greatest + 1)
                   : code->vectors && index_lane(index) >= 0 ? 4
                                                             : 0;
    if (span && divisor % span == 0) {
        Division low = split(code, index, span);
        if (index_within(low.rest, span) && index_within(low.quotient, INT32_MAX)) {
            Division high = index_is_constant(low.quotient)
                                ? split(code, low.quotient, divisor / span)
                                : divide_plainly(code, low.quotient, (int)(divisor / span));
            return (Division){high.quotient, index_add(code, low.rest, span, high.rest)};
        }
    }
    return divide_plainly(code, index, divisor);
}

const Index *index_vector(Code *code, const Index *index)
{
    return split(code, index, 4).quotient;
}

Division index_divide(Code *code, const Index *index, int divisor)
{
    if (code->listing->any_size && divisor > 1 && !index_is_constant(index))
        return divide_for_any_size(code, index, divisor);
    Division known = split(code, index, divisor);
    if (index_within(known.rest, divisor))
        return known;
    if (!index_within(known.rest, INT32_MAX))
        return divide_plainly(code, index, divisor);
    Division rest = divide_by_factors(code, known.rest, divisor);
    return (Division){index_add(code, known.quotient, 1, rest.quotient), rest.rest};
}

static Ref variable_value(Code *code, Variable *variable)
{
    if (!variable->value) {
        const void *place = code->place;
        code->place = variable->place;
        Instruction division = {variable->quotient ? DO_REST : DO_QUOTIENT,
                                .in = {index_value(code, variable->dividend)}};
        division.in[1] =
            listing_size(code->listing, code->place, variable->axis, variable->divisor);
        variable->value = listing_add(code->listing, division);
        code->place = place;
    }
    return variable->value;
}

Ref index_value(Code *code, const Index *index)
{
    Listing *listing = code->listing;
    Ref sum = 0;
    for (const Term *term = index->terms; term < index->terms + index->count; term++) {
        Instruction next = {DO_TERM, .in = {sum, variable_value(code, term->variable)}};
        if (term->factor != 1)
            next.in[2] = term->factor == -1
                             ? listing_number(listing, DT_INT32, -1)
                             : listing_size(listing, code->place, ROLE_FACTOR, (int)term->factor);
        sum = sum || next.in[2] ? listing_add(listing, next) : next.in[1];
    }
    if (!index->constant)
        return sum ? sum : listing_number(listing, DT_INT32, 0);
    Ref constant = listing_size(listing, code->place, ROLE_TERM, (int)index->constant);
    return sum ? listing_add(listing, (Instruction){DO_TERM, .in = {sum, constant}}) : constant;
}

/* NVIDIA's driver misreads t[2 - i], as if it moved the constant into the address and added -i as
 * an unsigned offset. So a sum with a negative term is finished before it is used. */
Ref index_subscript(Code *code, const Index *index)
{
    Ref value = index_value(code, index);
    for (int i = 0; i < index->count; i++)
        if (index->terms[i].factor < 0 || index->terms[i].variable->range.least < 0)
            return listing_expression(code->listing, "keep_int($)", (Ref[4]){value});
    return value;
}

void index_unravel(Code *code, const Index *position, const Shape *shape, const Index **axes)
{
    int first = 0;
    for (; first < shape->rank && shape->dim[first] == 1; first++)
        axes[first] = index_constant(code, 0);
    for (int axis = shape->rank - 1; axis > first; axis--) {
        code->axis = axis;
        Division division = index_divide(code, position, shape->dim[axis]);
        axes[axis] = division.rest;
        position = division.quotient;
    }
    if (first < shape->rank)
        axes[first] = position;
}

const Index *index_ravel(Code *code, const Index *const *axes, const Shape *shape)
{
    const Index *position = index_constant(code, 0);
    for (int axis = 0; axis < shape->rank; axis++)
        position = index_add(code, axes[axis], shape->dim[axis], position);
    return position;
}

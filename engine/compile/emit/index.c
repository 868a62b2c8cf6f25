#include "engine/compile/emit/index.h"

#include <stdlib.h>

typedef struct Variable {
    int id;
    Range range;
    const char *name; /* NULL for a quotient or rest that is not yet declared */
    const Index *dividend;
    int divisor;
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

Code code_create(Scope *scope)
{
    return (Code){scope, {.scope = scope}, {.scope = scope}, {.scope = scope}, 0, 0};
}

const char *code_declare(Code *code, const char *type, const char *value)
{
    const char *name = scope_printf(code->scope, "v%d", code->names++);
    text_printf(&code->text, "    %s %s = %s;\n", type, name, value);
    return name;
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

const Index *index_variable(Code *code, const char *name, Range range)
{
    return new_variable(code, (Variable){.name = name, .range = range});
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

int index_lane(const Index *index)
{
    for (int i = 0; i < index->count; i++)
        if (index->terms[i].factor % 4)
            return -1;
    return (int)(index->constant & 3);
}

bool index_follows_lane(const Code *code, const Index *index)
{
    for (int i = 0; i < index->count && code->lane; i++)
        if (index->terms[i].variable == code->lane->terms[0].variable)
            return true;
    return false;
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
    for (int r = 0; r < sum->count; r++) {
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
        const char *left = index_text(code, a), *right = index_text(code, b);
        const char *value = scope_printf(code->scope, "%s + %d * (%s)", left, (int)factor, right);
        return index_variable(code, code_declare(code, "int", value), ANY_INT);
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
    int64_t key[] = {(intptr_t)index, divisor};
    Division *known = table_get(&code->quotients, key, sizeof key);
    if (known)
        return *known;
    Range range = index_within(index, UINT32_MAX) ? index_range(index) : (Range){0, UINT32_MAX};
    if (index_follows_lane(code, index) && (!code->lane_divisor || divisor < code->lane_divisor))
        code->lane_divisor = divisor;
    Variable variable = {.dividend = index, .divisor = divisor};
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

Division index_divide(Code *code, const Index *index, int divisor)
{
    Division known = split(code, index, divisor);
    if (index_within(known.rest, divisor))
        return known;
    if (!index_within(known.rest, INT32_MAX))
        return divide_plainly(code, index, divisor);
    Division rest = divide_by_factors(code, known.rest, divisor);
    return (Division){index_add(code, known.quotient, 1, rest.quotient), rest.rest};
}

static const char *variable_name(Code *code, Variable *variable)
{
    if (!variable->name) {
        const char *value = scope_printf(code->scope, "to_int(to_uint(%s) %c %du)",
                                         index_text(code, variable->dividend),
                                         variable->quotient ? '%' : '/', variable->divisor);
        variable->name = code_declare(code, "int", value);
    }
    return variable->name;
}

/* `suffix` follows every number, and so sets the type of the arithmetic. */
static const char *sum_text(Code *code, const Index *index, const char *suffix)
{
    Text text = {.scope = code->scope};
    for (int i = 0; i < index->count; i++) {
        text_printf(&text, i ? " + %s" : "%s", variable_name(code, index->terms[i].variable));
        if (index->terms[i].factor != 1 || *suffix)
            text_printf(&text, " * %d%s", (int)index->terms[i].factor, suffix);
    }
    if (index->constant || !index->count)
        text_printf(&text, index->count ? " + %d%s" : "%d%s", (int)index->constant, suffix);
    return text_string(&text);
}

const char *index_text(Code *code, const Index *index)
{
    return sum_text(code, index, "");
}

const char *index_subscript(Code *code, const Index *index)
{
    /* A C compiler may reorder an unsigned sum of a pointer's width, to hoist most of it out of
     * loops and to share one register among neighbouring addresses. */
    if (code->wide_subscripts)
        return sum_text(code, index, "UL");
    /* NVIDIA's driver misreads t[2 - i], as if it moved the constant into the address and added -i
     * as an unsigned offset. So a sum with a negative term is finished before it is used. */
    const char *text = index_text(code, index);
    for (int i = 0; i < index->count; i++)
        if (index->terms[i].factor < 0 || index->terms[i].variable->range.least < 0)
            return scope_printf(code->scope, "keep_int(%s)", text);
    return text;
}

void index_unravel(Code *code, const Index *position, const Shape *shape, const Index **axes)
{
    int first = 0;
    for (; first < shape->rank && shape->dim[first] == 1; first++)
        axes[first] = index_constant(code, 0);
    for (int axis = shape->rank - 1; axis > first; axis--) {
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

#include "engine/compile/emit/emit.h"

#include <assert.h>
#include <string.h>

#define PRINT(...) scope_printf(e->scope, __VA_ARGS__)
#define ADD(...) listing_add(e->code.listing, (Instruction){__VA_ARGS__})

Emitter *emit_begin(Shader *shader, const char *signature)
{
    Emitter *e = NEW(shader->scope, Emitter, 1);
    e->scope = e->values.scope = e->vectors.scope = e->offsets.scope = e->lookups.scope =
        e->mapped.scope = shader->scope;
    e->shader = shader;
    e->signature = signature;
    e->code = code_create(&shader->listing);
    e->code.vectors = !shader->target->vectorises_loops;
    ADD(DO_ROUTINE, .detail = listing_string(&shader->listing, signature));
    return e;
}

void emit_end(Emitter *e, Ref result)
{
    ADD(DO_RETURN, .in = {result});
}

static TableEntry *remembered(Table *table, const void *a, const void *b)
{
    return table_entry(table, (const void *[]){a, b}, 2 * sizeof(void *));
}

/* The tables keep a Ref in place of a pointer. */
static Ref ref_of(const void *kept)
{
    return (Ref)(intptr_t)kept;
}

static void *as_kept(Ref ref)
{
    return (void *)(intptr_t)ref; // NOLINT(*-int-to-ptr)
}

Ref emit_given(Emitter *e, const char *name, DType dtype)
{
    int number = 0;
    size_t length = strlen(name);
    for (const char *end = strpbrk(e->signature, ",)");
         end[-1 - (ptrdiff_t)length] != ' ' || memcmp(end - length, name, length) != 0; number++)
        end = strpbrk(end + 1, ",)");
    return ADD(DO_ARGUMENT, dtype, .variant = number,
               .detail = listing_string(e->code.listing, name));
}

const Index *emit_argument(Emitter *e, const char *name, int64_t count)
{
    return index_variable(&e->code, emit_given(e, name, DT_INT32), (Range){0, count - 1});
}

const Index *emit_named(Emitter *e, const Index *index, int64_t count)
{
    return index_variable(&e->code, ADD(DO_NAME, .in = {index_value(&e->code, index)}),
                          (Range){0, count - 1});
}

Ref emit_constant(Emitter *e, const void *owner, DType dtype, Scalar value)
{
    return ADD(DO_PARAMETER, dtype,
               .detail = listing_parameter(e->code.listing, owner, dtype, value));
}

Ref emit_parameter(Emitter *e, const void *owner, int value)
{
    return emit_constant(e, owner, DT_INT32, (Scalar){.i = value});
}

const Index *emit_offset(Emitter *e, const void *owner, int64_t value)
{
    if (value == 0)
        return index_constant(&e->code, 0);
    TableEntry *entry = remembered(&e->offsets, owner, NULL);
    if (!entry->value) {
        int unit = e->code.vectors && value % 4 == 0 ? 4 : 1;
        const Index *units = index_variable(&e->code, emit_parameter(e, owner, (int)(value / unit)),
                                            (Range){value / unit, value / unit});
        entry->value = (void *)index_affine(&e->code, unit, units, 0);
    }
    return entry->value;
}

Ref emit_zero(Emitter *e, DType dtype)
{
    return listing_number(e->code.listing, dtype, 0);
}

/* What holds by the sizes alone need not hold for others. */
static bool is_surely_within(const Emitter *e, const Index *index, int64_t size)
{
    return index_within(index, size) && (!e->code.listing->any_size || index_is_constant(index));
}

Ref emit_below(Emitter *e, const Index *index, Ref limit, int64_t size)
{
    if (is_surely_within(e, index, size))
        return 0;
    Ref value = index_value(&e->code, index);
    limit = limit
                ? limit
                : listing_size(e->code.listing, e->code.place, MAX_AXES + e->code.axis, (int)size);
    return ADD(DO_BELOW, .in = {value, limit});
}

Ref emit_lane_below(Emitter *e, const Index *index, Ref limit, int64_t size)
{
    return size % 4 ? emit_below(e, index, limit, size) : 0;
}

Ref emit_nonzero(Emitter *e, Ref value)
{
    return ADD(DO_NONZERO, .in = {value});
}

Ref emit_both(Emitter *e, Ref a, Ref b)
{
    return a && b ? ADD(DO_BOTH, .in = {a, b}) : a ? a : b;
}

Ref emit_choice(Emitter *e, DType dtype, Ref condition, Ref value, Ref otherwise)
{
    return condition ? ADD(DO_PICK, dtype, .in = {condition, value, otherwise}) : value;
}

Ref emit_call(Emitter *e, Function function, DType operands, Ref a, Ref b)
{
    function = function_for(function, operands);
    return ADD(DO_CALL, function_result(function, operands), operands, .detail = function,
               .in = {a, b});
}

Ref emit_statement(Emitter *e, const char *format, Ref a, Ref b)
{
    return ADD(DO_STATEMENT, .detail = listing_string(e->code.listing, format), .in = {a, b});
}

Ref emit_vector(Emitter *e, DType dtype, const Ref lanes[4])
{
    return listing_expression(
        e->code.listing, dtype_is_float(dtype) ? "vec4($, $, $, $)" : "ivec4($, $, $, $)", lanes);
}

Ref emit_lane(Emitter *e, Ref vector, int lane)
{
    return listing_expression(e->code.listing, (char[]){'$', '.', "xyzw"[lane], 0},
                              (Ref[4]){vector});
}

void emit_given_lanes(Emitter *e, const char *name, Ref lanes[4])
{
    Ref vector = emit_given(e, name, DT_FLOAT32);
    for (int lane = 0; lane < 4; lane++)
        lanes[lane] = emit_lane(e, vector, lane);
}

static Ref subscript(Emitter *e, const Node *node, const Index *index)
{
    e->code.place = node;
    return (e->code.vectors ? index_subscript : index_value)(&e->code, index);
}

/* An index of elements, or of vectors, clamped to the node's memory. */
static Ref address(Emitter *e, const Node *node, const Index *index, bool of_vector)
{
    int words = ROUND_UP(node->size, 4);
    if (!e->code.vectors || is_surely_within(e, index, of_vector ? words / 4 : words))
        return subscript(e, node, index);
    e->code.place = node;
    Ref value = index_value(&e->code, index);
    return emit_statement(e,
                          of_vector ? "int # = to_int(min(to_uint($), to_uint($) >> 2))"
                                    : "int # = to_int(min(to_uint($), to_uint($)))",
                          value, emit_parameter(e, &node->size, words - 1));
}

static Ref load(Emitter *e, const Node *node, const Index *position)
{
    int lane = e->code.vectors ? index_lane(position) : -1;
    int slot = shader_operand(e->shader, node, false, lane >= 0);
    if (lane < 0)
        return ADD(DO_LOAD, node->dtype, .detail = slot, .in = {address(e, node, position, false)});
    const Index *vector = index_vector(&e->code, position);
    TableEntry *entry = remembered(&e->vectors, node, vector);
    if (!entry->value)
        entry->value =
            as_kept(emit_statement(e, PRINT("%s # = read4_%d($)", vector_type(node->dtype), slot),
                                   address(e, node, vector, true), 0));
    return emit_lane(e, ref_of(entry->value), lane);
}

static bool is_in_memory(const Emitter *e, const Node *node)
{
    const NodeList *members = &e->shader->group->members;
    for (int i = 0; i < members->count; i++)
        if (members->at[i] == node)
            return false;
    return fusion_is_root(e->shader->fusion, node);
}

/* Extends the condition that a point is in range by one axis, and returns that axis's index. */
static const Index *bound_axis(Emitter *e, const Index *index, int divisor, int size, bool clamp,
                               Ref *inside)
{
    Code *code = &e->code;
    Division division = index_divide(code, index, divisor);
    Ref whole = divisor == 1
                    ? 0
                    : emit_below(e, division.rest, listing_number(code->listing, DT_INT32, 1), 1);
    Ref below = emit_below(e, division.quotient, 0, size);
    *inside = emit_both(e, emit_both(e, *inside, whole), below);
    if (!below || !clamp)
        return division.quotient;
    /* Clamping the axis, not the address, leaves the address linear along the other axes. */
    Ref value = index_value(code, division.quotient);
    Ref clamped = emit_choice(e, DT_INT32, below, value, emit_zero(e, DT_INT32));
    return index_variable(code, clamped, (Range){0, size - 1});
}

const Index *emit_source_index(Emitter *e, const IndexMap *map, int axis, const Index *const *point,
                               int offset)
{
    const Index *index = index_constant(&e->code, offset);
    for (int i = 0; i < map->loop.rank; i++)
        if (map->step[axis][i])
            index = index_add(&e->code, index, map->step[axis][i], point[i]);
    return index;
}

static bool is_surely_outside(const Emitter *e, const Index *index, const IndexMap *map, int axis)
{
    int64_t at = index_range(index).least, divisor = map->divisor[axis];
    return index_is_constant(index) && !e->code.listing->any_size &&
           (at < 0 || at % divisor || at / divisor >= map->source.dim[axis]);
}

/* By how many elements of memory an axis of the source may be missed. */
static int64_t overreach_of(const IndexMap *map, int axis)
{
    Range range = map_range(map, axis);
    int64_t miss = MAX(MAX(-range.least, range.greatest + 1 - map->source.dim[axis]), 0);
    return map->divisor[axis] > 1 ? MAX_ELEMENTS
                                  : miss * shape_span(&map->source, axis + 1, map->source.rank);
}

static Ref emit_fill(Emitter *e, const void *owner, DType dtype, Scalar fill)
{
    return fill.bits ? emit_constant(e, owner, dtype, fill) : emit_zero(e, dtype);
}

Ref emit_mapped(Emitter *e, const Node *x, const IndexMap *map, const Index *const *point,
                Scalar fill, const void *owner)
{
    Code *code = &e->code;
    const void *key[3 + MAX_AXES] = {x, map, owner};
    const Index *axes[MAX_AXES] = {0};
    int64_t offset = 0; /* of the axes that are never out of range, such as a slice's */
    for (int j = 0; j < map->source.rank; j++) {
        bool safe = map_axis_in_range(map, j);
        offset = offset * map->source.dim[j] + (safe ? map->offset[j] : 0);
        key[3 + j] = axes[j] = emit_source_index(e, map, j, point, safe ? 0 : map->offset[j]);
    }
    Ref value = ref_of(table_get(&e->mapped, key, sizeof key)), inside = 0;
    if (value)
        return value;
    for (int j = 0; j < map->source.rank; j++)
        if (!map_axis_in_range(map, j) && is_surely_outside(e, axes[j], map, j))
            return emit_fill(e, owner, x->dtype, fill);

    /* Where only some lanes of a loop are in range, clamping would keep it from vectorising. A load
     * may reach a little past the tensor instead, and otherwise is conditional. */
    const Node *source = x->kind == NODE_RESHAPE ? x->in[0] : x;
    bool stored = is_in_memory(e, source), looped = e->shader->target->vectorises_loops;
    int64_t overreach = 0;
    for (int j = 0; j < map->source.rank; j++)
        overreach +=
            looped && stored && index_follows_lane(code, axes[j]) ? overreach_of(map, j) : 0;
    bool conditional = overreach > (source->kind == NODE_RESIDENT ? 0 : READ_MARGIN / 8);
    code->place = x;
    for (int j = 0; j < map->source.rank; j++) {
        code->axis = j;
        bool clamp = looped && !conditional && !(overreach && index_follows_lane(code, axes[j]));
        if (!map_axis_in_range(map, j))
            axes[j] = bound_axis(e, axes[j], map->divisor[j], map->source.dim[j], clamp, &inside);
    }

    /* A load takes the offset as a parameter, so that more kernels share their text. A view below
     * needs it as a constant, to simplify its divisions. */
    const Index *start = stored ? emit_offset(e, map, offset) : index_constant(code, offset);
    const Index *position = index_add(code, index_ravel(code, axes, &map->source), 1, start);
    Ref outside = inside ? emit_fill(e, owner, x->dtype, fill) : 0;
    if (conditional && inside) {
        int slot = shader_operand(e->shader, source, false, false);
        value = ADD(DO_LOAD, x->dtype, .detail = slot,
                    .in = {subscript(e, source, position), inside, outside});
    } else {
        value = emit_choice(e, x->dtype, inside, emit_value(e, x, position), outside);
    }
    table_entry(&e->mapped, key, sizeof key)->value = as_kept(value);
    return value;
}

/* The row that a GATHER reads. Lanes that share an index share this, and so may share a load. */
typedef struct {
    const Index *row;
    Ref inside;
} Lookup;

static const Lookup *look_up(Emitter *e, const Node *gather, const Index *position)
{
    const Lookup *known = remembered(&e->lookups, gather, position)->value;
    if (known)
        return known;
    int length = gather->in[0]->shape.dim[1];
    Ref index = emit_value(e, gather->in[1], position);
    Lookup *lookup = NEW(e->scope, Lookup, 1);
    lookup->inside = ADD(DO_BELOW, .in = {index, emit_parameter(e, gather, length)});
    lookup->row = index_variable(
        &e->code, emit_choice(e, DT_INT32, lookup->inside, index, emit_zero(e, DT_INT32)),
        (Range){0, length - 1});
    return remembered(&e->lookups, gather, position)->value = lookup;
}

static Ref gather(Emitter *e, const Node *node, const Index *position)
{
    const Index *point[3];
    e->code.place = node;
    index_unravel(&e->code, position, &node->shape, point);
    const Lookup *lookup =
        look_up(e, node, index_divide(&e->code, position, node->shape.dim[2]).quotient);
    point[1] = lookup->row;
    Ref value = emit_value(e, node->in[0], index_ravel(&e->code, point, &node->in[0]->shape));
    return emit_choice(e, node->dtype, lookup->inside, value, emit_zero(e, node->dtype));
}

static Ref compute(Emitter *e, const Node *node, const Index *position)
{
    Ref in[3] = {0};
    if (node->kind != NODE_VIEW && node->kind != NODE_GATHER)
        for (int i = 0; i < node->inputs; i++)
            in[i] = emit_value(e, node->in[i], position);
    if (node->kind != NODE_VIEW && node->kind != NODE_RESHAPE)
        shader_cover(e->shader, node);
    switch (node->kind) {
    case NODE_SPLAT:
        return emit_constant(e, node, node->dtype, node->value);
    case NODE_IOTA:
        e->code.place = node;
        return ADD(DO_NAME, .in = {index_value(&e->code, position)});
    case NODE_RESHAPE:
        return in[0];
    case NODE_MAP: {
        Ref value = emit_call(e, node->function, node->in[0]->dtype, in[0], in[1]);
        e->code.listing->instructions.at[value].variant = true;
        return value;
    }
    case NODE_SELECT:
        return emit_choice(e, node->dtype, emit_nonzero(e, in[0]), in[1], in[2]);
    case NODE_GATHER:
        return gather(e, node, position);
    case NODE_VIEW: {
        const Index *point[MAX_AXES];
        e->code.place = node;
        index_unravel(&e->code, position, &node->shape, point);
        return emit_mapped(e, node->in[0], node->map[0], point, node->value, node);
    }
    default:
        assert(!"an anchor's elements come from its skeleton");
        return 0;
    }
}

Ref emit_value(Emitter *e, const Node *node, const Index *position)
{
    Ref value = ref_of(table_get(&e->values, (const void *[]){node, position}, 2 * sizeof(void *)));
    value = value ? value
                  : ref_of(table_get(&e->values, (const void *[]){node, NULL}, 2 * sizeof(void *)));
    if (!value) {
        value = is_in_memory(e, node) ? load(e, node, position) : compute(e, node, position);
        emit_bind(e, node, position, value);
    }
    return value;
}

void emit_bind(Emitter *e, const Node *node, const Index *position, Ref value)
{
    remembered(&e->values, node, position)->value = as_kept(value);
}

Lanes emit_item(Emitter *e, const Index *item)
{
    Lanes lanes = {0};
    for (int lane = 0; lane < 4; lane++)
        lanes.position[lane] = index_affine(&e->code, 4, item, lane);
    return lanes;
}

static bool is_whole_vector(Emitter *e, const Lanes *lanes)
{
    for (int lane = 0; lane < 4; lane++)
        if (lanes->guard[lane] ||
            lanes->position[lane] != index_affine(&e->code, 1, lanes->position[0], lane))
            return false;
    return index_lane(lanes->position[0]) == 0;
}

static void store(Emitter *e, const Node *node, const Lanes *lanes, const Ref values[4])
{
    bool wide = e->code.vectors && is_whole_vector(e, lanes);
    int slot = shader_operand(e->shader, node, true, wide);
    if (wide) {
        Ref at = subscript(e, node, index_vector(&e->code, lanes->position[0]));
        emit_statement(e, PRINT("write4_%d($, $)", slot), at, emit_vector(e, node->dtype, values));
        return;
    }
    for (int lane = 0; lane < 4 && lanes->position[lane]; lane++)
        ADD(DO_STORE, node->dtype, .detail = slot,
            .in = {subscript(e, node, lanes->position[lane]), lanes->guard[lane], values[lane]});
}

void emit_members(Emitter *e, NodeList members, const Lanes *lanes)
{
    for (int i = 0; i < members.count; i++) {
        Ref values[4] = {0};
        for (int lane = 0; lane < 4 && lanes->position[lane]; lane++)
            values[lane] = emit_value(e, members.at[i], lanes->position[lane]);
        if (fusion_is_stored(e->shader->fusion, members.at[i]))
            store(e, members.at[i], lanes, values);
    }
}

void emit_results(Emitter *e, const Lanes *lanes)
{
    emit_members(e, e->shader->group->members, lanes);
}

#include "engine/compile/emit/emit.h"

#include <assert.h>
#include <string.h>

#define PRINT(...) scope_printf(e->scope, __VA_ARGS__)

Emitter *emit_begin(Shader *shader, const char *signature)
{
    Emitter *e = NEW(shader->scope, Emitter, 1);
    e->scope = e->values.scope = e->vectors.scope = e->offsets.scope = e->lookups.scope =
        e->mapped.scope = shader->scope;
    e->shader = shader;
    e->code = code_create(shader->scope);
    e->code.wide_subscripts = shader->writer->wide_subscripts;
    const char *arguments = strchr(signature, '(') + 1, *name = strchr(signature, ' ') + 1;
    text_printf(&e->code.text, "FN %.*sOPERANDS %s\n{\n", (int)(arguments - signature), signature,
                arguments);
    e->name = PRINT("%.*s", (int)(arguments - 1 - name), name);
    return e;
}

void emit_end(Emitter *e, const char *result)
{
    e->shader->instructions += e->code.names;
    if (result)
        text_printf(&e->code.text, "    return %s;\n", result);
    text_printf(&e->shader->functions, "%s}\n", text_string(&e->code.text));
    if (e->shader->writer->passes_operands)
        text_printf(&e->shader->functions, "#define %s(...) %s(operands, __VA_ARGS__)\n", e->name,
                    e->name);
}

static TableEntry *remembered(Table *table, const void *a, const void *b)
{
    return table_entry(table, (const void *[]){a, b}, 2 * sizeof(void *));
}

const Index *emit_argument(Emitter *e, const char *name, int64_t count)
{
    return index_variable(&e->code, name, (Range){0, count - 1});
}

const Index *emit_offset(Emitter *e, const void *owner, int64_t value)
{
    if (value == 0)
        return index_constant(&e->code, 0);
    TableEntry *entry = remembered(&e->offsets, owner, NULL);
    if (!entry->value) {
        int unit = value % 4 ? 1 : 4;
        const char *name = shader_parameter(e->shader, owner, (int32_t)(value / unit));
        const Index *units = index_variable(&e->code, name, (Range){value / unit, value / unit});
        entry->value = (void *)index_affine(&e->code, unit, units, 0);
    }
    return entry->value;
}

const char *emit_below(Emitter *e, const Index *index, const char *size_text, int64_t size)
{
    if (index_within(index, size))
        return NULL;
    return PRINT("to_uint(%s) < to_uint(%s)", index_text(&e->code, index), size_text);
}

const char *emit_from_words(Scope *scope, DType dtype, const char *low, const char *high)
{
    if (!dtype_is_64(dtype))
        return dtype_is_float(dtype) ? scope_printf(scope, "from_bits(to_uint(%s))", low) : low;
    return scope_printf(scope, "%s(bits64(%s, %s))",
                        dtype_is_float(dtype) ? "from_bits64"
                                              : scope_printf(scope, "(%s)", scalar_type(dtype)),
                        low, high);
}

const char *emit_constant(Emitter *e, const void *owner, DType dtype, Scalar value)
{
    const char *low = shader_parameter(e->shader, owner, value.i), *high = NULL;
    if (dtype_is_64(dtype))
        high = shader_parameter(e->shader, owner ? (const char *)owner + 1 : NULL, value.upper);
    return emit_from_words(e->scope, dtype, low, high);
}

const char *emit_zero(DType dtype)
{
    return dtype_is_float(dtype) ? "0.0f" : "0";
}

/* pick() and keep() are for float, and have a twin for each other type, such as pick_int(). */
static const char *typed(Emitter *e, const char *name, DType dtype)
{
    return DTYPES[dtype].held_as == DT_FLOAT32 ? name : PRINT("%s_%s", name, scalar_type(dtype));
}

const char *emit_choice(Emitter *e, DType dtype, const char *condition, const char *value,
                        const char *otherwise)
{
    if (!condition)
        return value;
    return code_declare(
        &e->code, scalar_type(dtype),
        PRINT("%s(%s, %s, %s)", typed(e, "pick", dtype), condition, value, otherwise));
}

const char *emit_call(Emitter *e, Function function, DType operands, const char *a, const char *b)
{
    const FunctionInfo *info = &FUNCTIONS[function_for(function, operands)];
    e->shader->instructions += info->cost;
    return PRINT("fn_%s(%s%s%s)",
                 dtype_is_64(operands) ? typed(e, info->name, operands) : info->name, a,
                 b ? ", " : "", b ? b : "");
}

const char *emit_vector(Emitter *e, DType dtype, const char *const lanes[4])
{
    return PRINT("%s(%s, %s, %s, %s)", vector_type(dtype), lanes[0], lanes[1], lanes[2], lanes[3]);
}

/* An index of elements (shift 0) or of vectors (shift 2), clamped to the node's memory. */
static const char *address(Emitter *e, const Node *node, const Index *index, int shift)
{
    int words = ROUND_UP(node->size, 4);
    if (e->shader->target->vectorises_loops || index_within(index, words >> shift))
        return index_subscript(&e->code, index);
    const char *text = index_text(&e->code, index);
    const char *last = shader_parameter(e->shader, &node->size, words - 1);
    return code_declare(&e->code, "int",
                        PRINT("to_int(min(to_uint(%s), to_uint(%s) >> %d))", text, last, shift));
}

static const char *load(Emitter *e, const Node *node, const Index *position)
{
    int lane = e->shader->target->vectorises_loops ? -1 : index_lane(position);
    int slot = shader_operand(e->shader, node, false, lane >= 0);
    if (lane < 0)
        return code_declare(&e->code, scalar_type(node->dtype),
                            PRINT("read_%d(%s)", slot, address(e, node, position, 0)));
    const Index *vector = index_divide(&e->code, position, 4).quotient;
    TableEntry *entry = remembered(&e->vectors, node, vector);
    if (!entry->value)
        entry->value =
            (void *)code_declare(&e->code, vector_type(node->dtype),
                                 PRINT("read4_%d(%s)", slot, address(e, node, vector, 2)));
    return PRINT("%s.%c", (const char *)entry->value, "xyzw"[lane]);
}

static bool is_in_memory(const Emitter *e, const Node *node)
{
    const NodeList *members = &e->shader->group->members;
    for (int i = 0; i < members->count; i++)
        if (members->at[i] == node)
            return false;
    return fusion_is_root(e->shader->fusion, node);
}

static const char *conjoin(Emitter *e, const char *a, const char *b)
{
    return a && b ? PRINT("both(%s, %s)", a, b) : a ? a : b;
}

/* Extends the condition that a point is in range by one axis, and returns that axis's index. */
static const Index *bound_axis(Emitter *e, const Index *index, int divisor, int size, bool clamp,
                               const char **inside)
{
    Code *code = &e->code;
    Division division = index_divide(code, index, divisor);
    const char *below = emit_below(e, division.quotient, PRINT("%d", size), size);
    *inside = conjoin(e, conjoin(e, *inside, emit_below(e, division.rest, "1", 1)), below);
    if (!below || !clamp)
        return division.quotient;
    /* Clamping the axis, not the address, leaves the address linear along the other axes. */
    const char *clamped = emit_choice(e, DT_INT32, below, index_text(code, division.quotient), "0");
    return index_variable(code, clamped, (Range){0, size - 1});
}

const char *emit_mapped(Emitter *e, const Node *x, const IndexMap *map, const Index *const *point,
                        Scalar fill, const void *owner)
{
    Code *code = &e->code;
    const void *key[3 + MAX_AXES] = {x, map, owner};
    const Index *axes[MAX_AXES] = {0};
    int64_t offset = 0; /* of the axes that are never out of range, such as a slice's */
    for (int j = 0; j < map->source.rank; j++) {
        bool safe = map_axis_in_range(map, j);
        offset = offset * map->source.dim[j] + (safe ? map->offset[j] : 0);
        axes[j] = index_constant(code, safe ? 0 : map->offset[j]);
        for (int i = 0; i < map->loop.rank; i++)
            if (map->step[j][i])
                axes[j] = index_add(code, axes[j], map->step[j][i], point[i]);
        key[3 + j] = axes[j];
    }
    const char *value = table_get(&e->mapped, key, sizeof key), *inside = NULL;
    if (value)
        return value;

    /* Where only some lanes of a loop are in range, a conditional load vectorises. */
    const Node *source = x->kind == NODE_RESHAPE ? x->in[0] : x;
    bool stored = is_in_memory(e, source), looped = e->shader->target->vectorises_loops,
         conditional = false;
    for (int j = 0; j < map->source.rank; j++)
        conditional |=
            looped && stored && !map_axis_in_range(map, j) && index_follows_lane(code, axes[j]);
    for (int j = 0; j < map->source.rank; j++)
        if (!map_axis_in_range(map, j))
            axes[j] = bound_axis(e, axes[j], map->divisor[j], map->source.dim[j],
                                 looped && !conditional, &inside);

    /* A load takes the offset as a parameter, so that more kernels share their text. A view below
     * needs it as a constant, to simplify its divisions. */
    const Index *start = stored ? emit_offset(e, map, offset) : index_constant(code, offset);
    const Index *position = index_add(code, index_ravel(code, axes, &map->source), 1, start);
    const char *outside =
        inside && fill.bits ? emit_constant(e, owner, x->dtype, fill) : emit_zero(x->dtype);
    if (conditional && inside) {
        int slot = shader_operand(e->shader, source, false, false);
        value = code_declare(
            code, scalar_type(x->dtype),
            PRINT("%s ? read_%d(%s) : %s", inside, slot, index_subscript(code, position), outside));
    } else {
        value = emit_choice(e, x->dtype, inside, emit_value(e, x, position), outside);
    }
    table_entry(&e->mapped, key, sizeof key)->value = (void *)value;
    return value;
}

/* Each result passes through keep(), so that fused nodes round as they would alone. */
static const char *kept(Emitter *e, DType dtype, const char *value)
{
    return code_declare(&e->code, scalar_type(dtype),
                        PRINT("%s(%s)", typed(e, "keep", dtype), value));
}

/* The row that a GATHER reads. Lanes that share an index share this, and so may share a load. */
typedef struct {
    const Index *row;
    const char *inside;
} Lookup;

static const Lookup *look_up(Emitter *e, const Node *gather, const Index *position)
{
    const Lookup *known = remembered(&e->lookups, gather, position)->value;
    if (known)
        return known;
    int length = gather->in[0]->shape.dim[1];
    const char *index = emit_value(e, gather->in[1], position);
    Lookup *lookup = NEW(e->scope, Lookup, 1);
    lookup->inside =
        PRINT("to_uint(%s) < to_uint(%s)", index, shader_parameter(e->shader, gather, length));
    lookup->row = index_variable(&e->code, emit_choice(e, DT_INT32, lookup->inside, index, "0"),
                                 (Range){0, length - 1});
    return remembered(&e->lookups, gather, position)->value = lookup;
}

static const char *gather(Emitter *e, const Node *node, const Index *position)
{
    const Index *point[3];
    index_unravel(&e->code, position, &node->shape, point);
    const Lookup *lookup =
        look_up(e, node, index_divide(&e->code, position, node->shape.dim[2]).quotient);
    point[1] = lookup->row;
    const char *value =
        emit_value(e, node->in[0], index_ravel(&e->code, point, &node->in[0]->shape));
    return emit_choice(e, node->dtype, lookup->inside, value, emit_zero(node->dtype));
}

static const char *compute(Emitter *e, const Node *node, const Index *position)
{
    const char *in[3] = {0};
    if (node->kind != NODE_VIEW && node->kind != NODE_GATHER)
        for (int i = 0; i < node->inputs; i++)
            in[i] = emit_value(e, node->in[i], position);
    if (node->kind != NODE_VIEW && node->kind != NODE_RESHAPE)
        shader_cover(e->shader, node);
    switch (node->kind) {
    case NODE_SPLAT:
        return emit_constant(e, node, node->dtype, node->value);
    case NODE_IOTA:
        return code_declare(&e->code, "int", index_text(&e->code, position));
    case NODE_RESHAPE:
        return in[0];
    case NODE_MAP:
        return kept(e, node->dtype, emit_call(e, node->function, node->in[0]->dtype, in[0], in[1]));
    case NODE_SELECT:
        return emit_choice(e, node->dtype, PRINT("%s != 0", in[0]), in[1], in[2]);
    case NODE_GATHER:
        return gather(e, node, position);
    case NODE_VIEW: {
        const Index *point[MAX_AXES];
        index_unravel(&e->code, position, &node->shape, point);
        return emit_mapped(e, node->in[0], node->map[0], point, node->value, node);
    }
    default:
        assert(!"an anchor's elements come from its skeleton");
        return "";
    }
}

const char *emit_value(Emitter *e, const Node *node, const Index *position)
{
    const char *value = remembered(&e->values, node, position)->value;
    value = value ? value : remembered(&e->values, node, NULL)->value;
    e->shader->uses_64_bits |= dtype_is_64(node->dtype);
    if (!value) {
        value = is_in_memory(e, node) ? load(e, node, position) : compute(e, node, position);
        emit_bind(e, node, position, value);
    }
    return value;
}

void emit_bind(Emitter *e, const Node *node, const Index *position, const char *value)
{
    remembered(&e->values, node, position)->value = (void *)value;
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

static void store(Emitter *e, const Node *node, const Lanes *lanes, const char *const values[4])
{
    bool wide = is_whole_vector(e, lanes);
    int slot = shader_operand(e->shader, node, true, wide);
    if (wide) {
        const char *at =
            index_subscript(&e->code, index_divide(&e->code, lanes->position[0], 4).quotient);
        text_printf(&e->code.text, "    write4_%d(%s, %s);\n", slot, at,
                    emit_vector(e, node->dtype, values));
        return;
    }
    for (int lane = 0; lane < 4 && lanes->position[lane]; lane++) {
        const char *at = index_subscript(&e->code, lanes->position[lane]);
        const char *guard = lanes->guard[lane] ? PRINT("if (%s) ", lanes->guard[lane]) : "";
        text_printf(&e->code.text, "    %swrite_%d(%s, %s);\n", guard, slot, at, values[lane]);
    }
}

void emit_members(Emitter *e, NodeList members, const Lanes *lanes)
{
    for (int i = 0; i < members.count; i++) {
        const char *values[4] = {0};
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

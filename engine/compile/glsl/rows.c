/* The phases of a group that works along rows, on rows.comp. A phase computes anew whatever it
 * needs of an earlier phase's elements, which costs less than storing and loading them. */
#include "engine/compile/glsl/rows.h"

#include "engine/compile/emit/emit.h"

typedef struct {
    Shader *shader;
    int rows, length;
    NodeList held; /* members with an element for each row, which global variables hold */
    Text list;
} Phases;

static const char *variable(const Phases *p, int held)
{
    return scope_printf(p->shader->scope, "held%d", held);
}

static Emitter *begin(const Phases *p, const char *name, int phase, const char *arguments,
                      const Index **row)
{
    Emitter *e =
        emit_begin(p->shader, scope_printf(p->shader->scope, "%s%d(%s)", name, phase, arguments));
    *row = emit_argument(e, "row", p->rows);
    for (int i = 0; i < p->held.count; i++)
        emit_bind(e, p->held.at[i], NULL,
                  listing_expression(e->code.listing, variable(p, i), (Ref[4]){0}));
    return e;
}

static Lanes lanes_in(const Phases *p, Emitter *e, const Index *row)
{
    const Index *vector = emit_argument(e, "vector", p->length / 4);
    return emit_item(e, index_add(&e->code, vector, p->length / 4, row));
}

static void write_fold(Phases *p, const Group *phase, int number)
{
    const Node *node = phase->anchor;
    const Index *row;
    Emitter *e = begin(p, "vec4 accumulate", number, "vec4 total, int row, int vector", &row);
    Lanes lanes = lanes_in(p, e, row);
    Ref totals[4];
    emit_given_lanes(e, "total", totals);
    for (int lane = 0; lane < 4; lane++)
        totals[lane] = emit_call(e, node->function, node->dtype, totals[lane],
                                 emit_value(e, node->in[0], lanes.position[lane]));
    emit_end(e, emit_vector(e, DT_FLOAT32, totals));

    for (int i = 0; i < phase->members.count; i++)
        shader_declare(p->shader,
                       scope_printf(e->scope, "%s %s", scalar_type(phase->members.at[i]->dtype),
                                    variable(p, p->held.count + i)));
    e = begin(p, "void finish", number, "int row, float total", &row);
    emit_bind(e, node, row, emit_given(e, "total", DT_FLOAT32));
    emit_members(e, phase->members, &(Lanes){{row}});
    for (int i = 0; i < phase->members.count; i++) {
        Node *member = phase->members.at[i];
        emit_statement(e, scope_printf(e->scope, "%s = $", variable(p, p->held.count)),
                       emit_value(e, member, row), 0);
        PUSH(e->scope, p->held, member);
    }
    emit_end(e, 0);

    shader_cover(p->shader, node);
    text_printf(
        &p->list, " FOLD(accumulate%d, fn_%s, finish%d, %s)", number,
        FUNCTIONS[node->function].name, number,
        shader_constant(p->shader, DT_FLOAT32, function_identity(node->function, DT_FLOAT32)));
}

static void write_sweep(Phases *p, const Group *phase, int number)
{
    bool stores = false;
    for (int i = 0; i < phase->members.count; i++)
        stores |= fusion_is_stored(p->shader->fusion, phase->members.at[i]);
    if (!stores)
        return;
    const Index *row;
    Emitter *e = begin(p, "void compute", number, "int row, int vector", &row);
    Lanes lanes = lanes_in(p, e, row);
    emit_members(e, phase->members, &lanes);
    emit_end(e, 0);
    text_printf(&p->list, " SWEEP(compute%d)", number);
}

void glsl_rows_write(Shader *shader)
{
    const Group *group = shader->group;
    const Target *target = shader->target;
    Phases p = {shader, group->anchor->size, group->anchor->in[0]->shape.dim[1],
                .list.scope = shader->scope};
    for (int i = 0; i < group->phases.count; i++)
        (group->phases.at[i]->anchor ? write_fold : write_sweep)(&p, group->phases.at[i], i);

    /* A team is at most as long as the row, so that each member has a first vector. */
    int team = 1;
    while (target->shared_tiles && 2 * team <= MIN(p.length / 4, target->group_size))
        team *= 2;
    text_printf(&shader->macros, "#define PHASES%s\n", text_string(&p.list));
    shader_define(shader, "TEAM", team);
    shader_define_size(shader, "VECTORS", p.length / 4);
    shader_define_parameter(shader, "ROWS", p.rows);
    shader_finish(shader, target->group_size, CEIL_DIV(p.rows, target->group_size / team), "",
                  "rows.comp");
}

#include "engine/compile/schedule.h"

#include "engine/compile/kernel.h"
#include "engine/compile/legal/routines.h"
#include "engine/compile/outline.h"
#include "engine/compile/passes/rings.h"
#include "engine/graph/loop.h"

#include <string.h>

enum { LIKELY_STEPS = 1000 }; /* of a loop that may stop */

/* The program's own steps, or those of a loop that has begun. */
typedef struct Level {
    struct Level *outer;
    const Node *node; /* the LOOP, or NULL */
    LoopStep *loop;
    Steps *steps;
    Updates updates;
    NodeList lasting;               /* the hosts of what must last through all its steps */
    double repeats, surely, likely; /* how often a step runs: at most, at least, and as a guess */
} Level;

typedef struct {
    Graph *g;
    Program *program;
    CompileOptions options;
    Scope *home, *scratch;
    Fusion fusion;
    Memory *memory;
    Rings rings;
    KernelMemo *memo;
    Table numbers; /* of definitions */
    Outline outline;
    Level *level;
    int time;
} Scheduler;

/* A tensor from outside a loop must last through all its steps. */
static void use_lodging(Scheduler *s, Lodging lodging, size_t bytes, Place *place)
{
    if (place)
        *place = (Place){{lodging.offset, ROUND_UP(bytes, 4 * sizeof(Word))}, lodging.cursor};
    memory_use(s->memory, lodging.host, s->time, place ? &place->span : NULL);
    const Node *own = fusion_loop_of(&s->fusion, lodging.owner);
    for (Level *level = s->level; level->node && level->node != own; level = level->outer)
        PUSH(s->g->scope, level->lasting, (Node *)lodging.host);
}

/* `place`, which may be NULL, is finished by the memory plan. */
static void use(Scheduler *s, const Node *node, Place *place)
{
    use_lodging(s, rings_lodging(&s->rings, node), node_bytes(node), place);
}

/* The program's number for a definition, which lives in the home already. */
static int number_of(Scheduler *s, LruKey definition)
{
    TableEntry *entry = table_entry(&s->numbers, &definition.bytes, sizeof definition.bytes);
    if (!entry->value) {
        entry->value = scope_copy(s->g->scope, &s->program->definitions.count, sizeof(int));
        PUSH(s->home, s->program->definitions, (DistinctKernel){definition});
    }
    return *(int *)entry->value;
}

static LruKey keep_definition(Scheduler *s, const Shader *shader)
{
    TableEntry *entry =
        table_entry(&s->memo->definitions, shader->definition, shader->definition_bytes);
    if (!entry->value)
        entry->value = scope_copy(s->home, entry->key, entry->length);
    return (LruKey){entry->value, entry->length, entry->hash};
}

/* Moves a finished shader into the program. */
static Kernel keep_kernel(Scheduler *s, const Shader *shader, LruKey definition)
{
    Kernel kernel = {
        .definition = definition.bytes,
        .layout = shader->layout,
        .parameter_vectors = shader->listing.parameters.count / 4,
        .binding_count = shader->operands.count,
        .groups = shader->groups,
        .kind = shader->kind,
        .instructions = shader->instructions,
        .flops = shader->flops,
    };
    kernel.parameters = scope_copy(s->home, shader->listing.parameters.at,
                                   (size_t)shader->listing.parameters.count * sizeof(int32_t));
    return kernel;
}

/* A kernel for any group with some outline, whose nodes it names by their places in that. */
typedef struct {
    LruKey definition;
    Kernel kernel;
    struct {
        int place;
        bool written, wide;
    } operands[MAX_BINDINGS];
    LIST(int) covered;
} Written;

static Written *written_call(Scheduler *s, const Node *node)
{
    Scope *scope = s->memo->kernels.scope;
    Written *written = NEW(scope, Written, 1);
    written->kernel = routine_kernel(node);
    for (int i = 0; i < node->inputs; i++)
        written->operands[i].place = s->outline.places[storage_of(node->in[i])->id];
    written->operands[node->inputs].place = s->outline.places[node->id];
    written->operands[node->inputs].written = true;
    if (s->options.named)
        PUSH(scope, written->covered, s->outline.places[node->id]);
    return written;
}

static const Written *written_for(Scheduler *s, const Group *group)
{
    Scope *scope = s->memo->kernels.scope;
    outline_draw(&s->outline, &s->fusion, group);
    TableEntry *entry =
        table_entry(&s->memo->kernels, s->outline.bytes.bytes, s->outline.bytes.length);
    if (entry->value)
        return entry->value;
    if (group_kind(group) == NODE_LINALG)
        return entry->value = written_call(s, group->anchor);
    const Shader *shader = kernel_write(s->scratch, s->options.target, &s->fusion, group);
    Written *written = NEW(scope, Written, 1);
    written->definition = keep_definition(s, shader);
    written->kernel = keep_kernel(s, shader, written->definition);
    for (int i = 0; i < shader->operands.count; i++) {
        const Operand *operand = &shader->operands.at[i];
        written->operands[i].place = s->outline.places[operand->node->id];
        written->operands[i].written = operand->written;
        written->operands[i].wide = operand->wide;
    }
    for (int i = 0; i < shader->covered.count && s->options.named; i++)
        PUSH(scope, written->covered, s->outline.places[shader->covered.at[i]->id]);
    scope_free(s->scratch);
    return entry->value = written;
}

static void name_node(Scheduler *s, Kernel *kernel, const char *origin)
{
    for (int i = 0; i < kernel->nodes.count; i++)
        if (!strcmp(kernel->nodes.at[i], origin))
            return;
    PUSH(s->home, kernel->nodes, scope_printf(s->home, "%s", origin));
}

static void add_kernel(Scheduler *s, const Group *group)
{
    Program *program = s->program;
    const Written *written = written_for(s, group);
    const Node *const *nodes = s->outline.nodes.at;
    Kernel kernel = written->kernel;
    kernel.number = kernel.definition ? number_of(s, written->definition) : 0;
    kernel.repeats = s->level->repeats;
    for (int i = 0; i < written->covered.count; i++)
        if (nodes[written->covered.at[i]]->origin)
            name_node(s, &kernel, nodes[written->covered.at[i]]->origin);
    Binding *bindings = NEW(s->home, Binding, kernel.binding_count);
    for (int i = 0; i < kernel.binding_count; i++) {
        const Node *node = nodes[written->operands[i].place];
        bindings[i] =
            (Binding){.dtype = node->dtype,
                      .resident = node->kind == NODE_RESIDENT ? node->resident_index + 1 : 0,
                      .written = written->operands[i].written,
                      .wide = written->operands[i].wide};
        memory_check_size(s->memory, node);
        use(s, node, &bindings[i].place);
        kernel.traffic += (double)node_bytes(node);
    }
    kernel.bindings = bindings;
    PUSH(s->home, *s->level->steps, (Step){program->kernels.count});
    PUSH(s->home, program->kernels, kernel);
    program->dispatches += kernel.repeats;
    program->flops += kernel.repeats * kernel.flops;
    program->traffic += kernel.repeats * kernel.traffic;
    program->least_flops += s->level->surely * kernel.flops;
    if (!kernel.definition)
        return;
    DistinctKernel *distinct = &program->definitions.at[kernel.number];
    double seconds = s->level->likely * (kernel.flops / 5e10 + kernel.traffic / 2e10 + 2e-7);
    distinct->seconds += seconds;
    /* The interpreter has a product's innermost loop as compiled code. */
    distinct->lost_seconds +=
        group_kind(group) == NODE_PRODUCT ? seconds / 32 + s->level->likely * 1e-6 : seconds;
    if (group->unrolled)
        distinct->lost_seconds += s->level->likely * kernel.instructions * 1e-8;
}

/* The list has its room already, since the memory plan fills in the spans where they lie. */
static void add_copy(Scheduler *s, Copies *copies, Node *from, Lodging to)
{
    Copy *copy = &copies->at[copies->count++];
    copy->bytes = node_bytes(from);
    use(s, storage_of(from), &copy->from);
    use_lodging(s, to, copy->bytes, &copy->to);
}

static Copies room_for(Scheduler *s, int count)
{
    return (Copies){NEW(s->home, Copy, count), 0, count};
}

static void begin_loop(Scheduler *s, const Group *group)
{
    Loop loop = loop_of(s->g, group->anchor);
    LoopStep *step = NEW(s->home, LoopStep, 1);
    int cursors = s->program->cursors.count;
    Updates updates = rings_lay_out(&s->rings, group);
    *step = (LoopStep){loop.steps,
                       .first_cursor = cursors + 1,
                       .cursors = s->program->cursors.count - cursors,
                       .starts = room_for(s, loop.carries.count),
                       .updates = room_for(s, updates.count),
                       .lasts = room_for(s, group->members.count)};
    PUSH(s->home, *s->level->steps, (Step){.loop = step});
    Level *outer = s->level;
    s->level = NEW(s->g->scope, Level, 1);
    *s->level = (Level){outer,
                        group->anchor,
                        step,
                        &step->body,
                        updates,
                        .repeats = outer->repeats * loop.steps,
                        .surely = outer->surely * (loop.until ? 1 : loop.steps),
                        .likely = outer->likely *
                                  (loop.until ? MIN(loop.steps, LIKELY_STEPS) : loop.steps)};
    for (int i = 0; i < loop.carries.count; i++) {
        Copy *copy = &step->starts.at[step->starts.count++];
        copy->bytes = node_bytes(loop.starts.at[i]);
        use(s, loop.carries.at[i], &copy->to);
        Level *inner = s->level;
        s->level = outer;
        use(s, storage_of(loop.starts.at[i]), &copy->from);
        s->level = inner;
    }
    for (int i = 0; i < group->members.count; i++)
        if (group->members.at[i]->kind == NODE_TRACE)
            use(s, group->members.at[i], NULL);
}

static void end_loop(Scheduler *s, const Group *group)
{
    Loop loop = loop_of(s->g, group->anchor);
    Level *level = s->level;
    LoopStep *step = level->loop;
    for (int i = 0; i < loop.carries.count; i++)
        use(s, loop.carries.at[i], NULL);
    for (int i = 0; i < level->updates.count; i++)
        add_copy(s, &step->updates, level->updates.at[i].from, level->updates.at[i].to);
    for (int i = 0; i < group->members.count; i++) {
        const Node *result = group->members.at[i];
        if (result->kind == NODE_LAST)
            add_copy(s, &step->lasts, result->in[1], rings_lodging(&s->rings, result));
    }
    if ((step->may_stop = loop.until))
        use(s, storage_of(loop.until), &step->until);
    for (int i = 0; i < level->lasting.count; i++)
        memory_use(s->memory, level->lasting.at[i], s->time, NULL);
    s->level = level->outer;
    s->program->dispatches += level->repeats;
    s->program->loops++;
}

void schedule(Program *program, Graph *g, NodeList results, CompileOptions options,
              KernelMemo *memo, Scope *home)
{
    Scheduler s = {g,
                   program,
                   options,
                   home,
                   scope_child(g->scope),
                   fuse(g, results.at, results.count, options.target, !options.unfused),
                   .memo = memo,
                   .numbers = {g->scope},
                   .outline = outline_create(g),
                   .level =
                       &(Level){.steps = &program->steps, .repeats = 1, .surely = 1, .likely = 1}};
    s.memory = memory_create(g, options.target);
    s.rings = (Rings){g,
                      &s.fusion,
                      options.target,
                      s.memory,
                      program,
                      home,
                      NEW(g->scope, Lodging, g->nodes.count)};
    for (; s.time < s.fusion.groups.count; s.time++) {
        const Group *group = s.fusion.groups.at[s.time];
        if (group_kind(group) != NODE_LOOP)
            add_kernel(&s, group);
        else
            (group->anchor == s.level->node ? end_loop : begin_loop)(&s, group);
    }
    Place *places = NEW(g->scope, Place, results.count);
    for (int i = 0; i < results.count; i++)
        if (results.at[i]->size)
            use(&s, storage_of(results.at[i]), &places[i]);
    memory_place(s.memory, program, home);
    for (int i = 0; i < results.count; i++)
        PUSH(home, program->results, (Span){places[i].span.offset, node_bytes(results.at[i])});
}

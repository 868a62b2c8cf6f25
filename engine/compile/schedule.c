#include "engine/compile/schedule.h"

#include "engine/compile/kernel.h"
#include "engine/compile/passes/memory.h"
#include "engine/graph/loop.h"

#include <string.h>

/* The program's own steps, or those of a loop that has begun. */
typedef struct Level {
    struct Level *outer;
    const Node *node; /* the LOOP, or NULL */
    LoopStep *loop;
    Steps *steps;
    NodeList lasting;       /* what its steps use of the levels around it */
    double repeats, surely; /* how often a step runs at most, and at least */
} Level;

typedef struct {
    Graph *g;
    Program *program;
    CompileOptions options;
    Scope *home, *scratch;
    Fusion fusion;
    Memory *memory;
    Table sources;
    Level *level;
    int time;
} Scheduler;

/* A tensor from outside a loop must last through all its steps. */
static void use(Scheduler *s, const Node *node, Span *span)
{
    memory_use(s->memory, node, s->time, span);
    const Node *own = fusion_loop_of(&s->fusion, node);
    for (Level *level = s->level; level->node && level->node != own; level = level->outer)
        PUSH(s->g->scope, level->lasting, (Node *)node);
}

/* Moves a finished shader into the program. Equal sources are stored once. */
static Kernel keep_kernel(Scheduler *s, const Shader *shader)
{
    TableEntry *entry = table_entry(&s->sources, shader->source, strlen(shader->source) + 1);
    if (!entry->value)
        entry->value = scope_copy(s->home, entry->key, entry->length);
    Kernel kernel = {
        .source = {entry->value, entry->length, entry->hash},
        .parameter_vectors = shader->parameters.count / 4,
        .binding_count = shader->operands.count,
        .groups = shader->groups,
        .kind = shader->kind,
        .instructions = shader->instructions,
        .flops = shader->flops,
        .repeats = s->level->repeats,
    };
    kernel.parameters = scope_copy(s->home, shader->parameters.at,
                                   (size_t)shader->parameters.count * sizeof(int32_t));
    for (int i = 0; i < shader->origins.count && s->options.named; i++)
        PUSH(s->home, kernel.nodes, scope_printf(s->home, "%s", shader->origins.at[i]));
    return kernel;
}

static void add_kernel(Scheduler *s, const Group *group)
{
    Program *program = s->program;
    const Shader *shader = kernel_write(s->scratch, s->options.target, &s->fusion, group);
    Kernel kernel = keep_kernel(s, shader);
    Binding *bindings = NEW(s->home, Binding, kernel.binding_count);
    for (int i = 0; i < kernel.binding_count; i++) {
        const Operand *operand = &shader->operands.at[i];
        const Node *node = operand->node;
        bindings[i] =
            (Binding){.dtype = node->dtype,
                      .resident = node->kind == NODE_RESIDENT ? node->resident_index + 1 : 0,
                      .written = operand->written,
                      .wide = operand->wide};
        memory_check_size(s->memory, node);
        use(s, node, &bindings[i].span);
        kernel.traffic += (double)node_bytes(node);
    }
    kernel.bindings = bindings;
    PUSH(s->home, *s->level->steps, (Step){program->kernels.count});
    PUSH(s->home, program->kernels, kernel);
    program->dispatches += kernel.repeats;
    program->flops += kernel.repeats * kernel.flops;
    program->traffic += kernel.repeats * kernel.traffic;
    program->least_flops += s->level->surely * kernel.flops;
    scope_free(s->scratch);
}

/* The list has its room already, since the memory plan fills in the spans where they lie. */
static void add_copy(Scheduler *s, Copies *copies, Node *from, const Node *to)
{
    Copy *copy = &copies->at[copies->count++];
    copy->bytes = node_bytes(from);
    use(s, storage_of(from), &copy->from);
    use(s, to, &copy->to);
}

static Copies room_for(Scheduler *s, int count)
{
    return (Copies){NEW(s->home, Copy, count), 0, count};
}

static void begin_loop(Scheduler *s, const Group *group)
{
    Loop loop = loop_of(s->g, group->anchor);
    LoopStep *step = NEW(s->home, LoopStep, 1);
    *step = (LoopStep){loop.steps, .starts = room_for(s, loop.carries.count),
                       .carries = room_for(s, loop.carries.count),
                       .traces = room_for(s, group->members.count),
                       .lasts = room_for(s, group->members.count)};
    PUSH(s->home, *s->level->steps, (Step){.loop = step});
    Level *outer = s->level;
    s->level = NEW(s->g->scope, Level, 1);
    *s->level = (Level){outer,
                        group->anchor,
                        step,
                        &step->body,
                        .repeats = outer->repeats * loop.steps,
                        .surely = outer->surely * (loop.until ? 1 : loop.steps)};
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
            use(s, group->members.at[i], NEW(s->g->scope, Span, 1));
}

static void end_loop(Scheduler *s, const Group *group)
{
    Loop loop = loop_of(s->g, group->anchor);
    Level *level = s->level;
    LoopStep *step = level->loop;
    for (int i = 0; i < loop.carries.count; i++) {
        add_copy(s, &step->carries, loop.nexts.at[i], loop.carries.at[i]);
        if (storage_of(loop.nexts.at[i]) == loop.carries.at[i])
            step->carries.at[i].bytes = 0;
    }
    for (int i = 0; i < group->members.count; i++) {
        const Node *result = group->members.at[i];
        add_copy(s, result->kind == NODE_TRACE ? &step->traces : &step->lasts, result->in[1],
                 result);
    }
    if ((step->may_stop = loop.until))
        use(s, storage_of(loop.until), &step->until);
    Span *unread = NEW(s->g->scope, Span, 1);
    for (int i = 0; i < level->lasting.count; i++)
        memory_use(s->memory, level->lasting.at[i], s->time, unread);
    s->level = level->outer;
    s->program->dispatches += level->repeats;
    s->program->loops++;
}

void schedule(Program *program, Graph *g, NodeList results, CompileOptions options, Scope *home)
{
    Scheduler s = {g,
                   program,
                   options,
                   home,
                   scope_child(g->scope),
                   fuse(g, results.at, results.count, options.target, !options.unfused),
                   .sources = {g->scope},
                   .level = &(Level){.steps = &program->steps, .repeats = 1, .surely = 1}};
    s.memory = memory_create(g, options.target);
    for (; s.time < s.fusion.groups.count; s.time++) {
        const Group *group = s.fusion.groups.at[s.time];
        if (group_kind(group) != NODE_LOOP)
            add_kernel(&s, group);
        else
            (group->anchor == s.level->node ? end_loop : begin_loop)(&s, group);
    }
    program->results.at = NEW(home, Span, results.count);
    program->results.count = results.count;
    for (int i = 0; i < results.count; i++)
        if (results.at[i]->size)
            use(&s, storage_of(results.at[i]), &program->results.at[i]);
    memory_place(s.memory, program, home);
    for (int i = 0; i < results.count; i++)
        program->results.at[i].bytes = node_bytes(results.at[i]);
}

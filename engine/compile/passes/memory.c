#include "engine/compile/passes/memory.h"

#include <string.h>

typedef struct {
    const Node *node;
    int time;
    Span *span;
} Use;

typedef struct {
    Span span; /* empty until placed */
    size_t reserved;
    int uses_left;
} Slot;

struct Memory {
    Scope *scope;
    const Target *target;
    LIST(Use) uses;
    Slot *slots;      /* by node id */
    LIST(Span) holes; /* by offset; neighbours never touch */
    size_t end;
};

Memory *memory_create(Graph *g, const Target *target)
{
    Memory *memory = NEW(g->scope, Memory, 1);
    memory->scope = g->scope;
    memory->target = target;
    memory->slots = NEW(g->scope, Slot, g->nodes.count);
    return memory;
}

void memory_check_size(const Memory *memory, const Node *node)
{
    require(memory, (int64_t)node_bytes(node) <= memory->target->tensor_bytes, ERR_LIMIT_EXCEEDED,
            "a tensor of %d elements passes this device's limit of %lld MiB for one tensor",
            node->size, (long long)(memory->target->tensor_bytes >> 20));
}

void memory_reserve(Memory *memory, const Node *node, size_t bytes)
{
    memory->slots[node->id].reserved = bytes;
}

void memory_use(Memory *memory, const Node *node, int time, Span *span)
{
    if (node->kind == NODE_RESIDENT)
        return;
    PUSH(memory->scope, memory->uses, (Use){node, time, span});
    memory->slots[node->id].uses_left++;
}

static void remove_hole(Memory *memory, int i)
{
    Span *holes = memory->holes.at;
    memmove(&holes[i], &holes[i + 1], (size_t)(--memory->holes.count - i) * sizeof *holes);
}

/* A processor stalls a load behind any recent store whose address is the same modulo 4096. */
size_t memory_skew(const Target *target, size_t bytes)
{
    enum { PAGE = 4096, SKEW = 9 * 64 };
    return target->vectorises_loops && bytes % PAGE == 0 ? SKEW : 0;
}

/* Takes the smallest hole that fits, or grows the block. */
static Span take(Memory *memory, const Node *node)
{
    size_t bytes = ROUND_UP(MAX(node_bytes(node), memory->slots[node->id].reserved),
                            (size_t)memory->target->alignment);
    bytes += memory_skew(memory->target, bytes);
    Span *holes = memory->holes.at;
    int best = -1, last = memory->holes.count - 1;
    for (int i = 0; i <= last; i++)
        if (holes[i].bytes >= bytes && (best < 0 || holes[i].bytes < holes[best].bytes))
            best = i;
    if (best < 0) {
        if (last >= 0 && holes[last].offset + holes[last].bytes == memory->end)
            memory->end = holes[--memory->holes.count].offset;
        memory->end += bytes;
        return (Span){memory->end - bytes, bytes};
    }
    Span span = {holes[best].offset, bytes};
    holes[best] = (Span){span.offset + bytes, holes[best].bytes - bytes};
    if (holes[best].bytes == 0)
        remove_hole(memory, best);
    return span;
}

static void give_back(Memory *memory, Span span)
{
    PUSH(memory->scope, memory->holes, span);
    Span *holes = memory->holes.at;
    int at = memory->holes.count - 1;
    for (; at > 0 && holes[at - 1].offset > span.offset; at--)
        holes[at] = holes[at - 1];
    holes[at] = span;
    for (int i = MIN(at + 1, memory->holes.count - 1); i >= MAX(at, 1); i--) {
        if (holes[i - 1].offset + holes[i - 1].bytes == holes[i].offset) {
            holes[i - 1].bytes += holes[i].bytes;
            remove_hole(memory, i);
        }
    }
}

static void place_uploads(Memory *memory, Program *program, Scope *home)
{
    for (int i = 0; i < memory->uses.count; i++) {
        const Node *node = memory->uses.at[i].node;
        Span *span = &memory->slots[node->id].span;
        if (span->bytes || (node->kind != NODE_INPUT && node->kind != NODE_CONSTANT))
            continue;
        *span = take(memory, node);
        Upload upload = {{span->offset, node_bytes(node)}, node->input_index, NULL};
        if (node->data)
            upload.data =
                node->weight_number ? node->data : scope_copy(home, node->data, upload.span.bytes);
        PUSH(home, program->uploads, upload);
    }
}

void memory_place(Memory *memory, Program *program, Scope *home)
{
    place_uploads(memory, program, home);
    const Use *uses = memory->uses.at;
    for (int i = 0, released = 0; i < memory->uses.count; i++) {
        for (; uses[released].time < uses[i].time; released++) {
            Slot *slot = &memory->slots[uses[released].node->id];
            if (--slot->uses_left == 0)
                give_back(memory, slot->span);
        }
        Slot *slot = &memory->slots[uses[i].node->id];
        if (!slot->span.bytes)
            slot->span = take(memory, uses[i].node);
        if (uses[i].span)
            uses[i].span->offset += slot->span.offset;
    }
    program->bytes = memory->end;
}

/* The memory plan. */
#include "engine/compile/passes/memory.h"
#include "tests/support/random.h"
#include "tests/support/test.h"

enum { TENSORS = 40, KERNELS = 30 };

static const Target TARGET = {.alignment = 256, .tensor_bytes = 1 << 20};

typedef struct {
    Node *node;
    int first, last;
    Span at_first, at_last;
} Life;

static Life life_of(Graph *g, bool uploaded, int size, int first, int last)
{
    Node *x = input(g, g->nodes.count, DT_FLOAT32, SHAPE(size));
    return (Life){uploaded ? x : map_node(g, FN_exp, x, NULL), first, last};
}

static Program place(Graph *g, Life *lives, int count)
{
    Memory *memory = memory_create(g, &TARGET);
    for (int time = 0; time <= KERNELS; time++) {
        for (Life *life = lives; life < lives + count; life++) {
            life->at_first.bytes = ROUND_UP(node_bytes(life->node), 16);
            if (life->first == time)
                memory_use(memory, life->node, time, &life->at_first);
            if (life->last == time)
                memory_use(memory, life->node, time, &life->at_last);
        }
    }
    Program program = {0};
    memory_place(memory, &program, g->scope);
    return program;
}

/* An input is uploaded before the first kernel, however late it is read. */
static bool is_over_before(const Life *a, const Life *b)
{
    return b->node->kind != NODE_INPUT && a->last < b->first;
}

static bool are_apart(Span a, Span b)
{
    return a.offset + a.bytes <= b.offset || b.offset + b.bytes <= a.offset;
}

TEST(tensors_that_are_live_together_never_overlap)
{
    for (int trial = 0; trial < 300; trial++) {
        Graph *g = graph_create(scope_child(test_scope), 1000);
        Life lives[TENSORS];
        for (int i = 0; i < TENSORS; i++) {
            int first = random_int(0, KERNELS), last = first + random_int(0, 8);
            lives[i] = life_of(g, i % 5 == 0, random_int(1, 700), first, MIN(last, KERNELS));
        }
        Program program = place(g, lives, TENSORS);
        ck_assert_int_eq(program.uploads.count, TENSORS / 5);
        for (const Life *a = lives; a < lives + TENSORS; a++) {
            Span span = a->at_first;
            EXPECT(span.offset == a->at_last.offset, "trial %d: a tensor moved", trial);
            EXPECT(span.offset % (size_t)TARGET.alignment == 0 &&
                       span.offset + span.bytes <= program.bytes,
                   "trial %d: %zu bytes at %zu", trial, span.bytes, span.offset);
            for (const Life *b = lives; b < a; b++)
                EXPECT(is_over_before(a, b) || is_over_before(b, a) || are_apart(span, b->at_first),
                       "trial %d: tensors %td and %td overlap", trial, a - lives, b - lives);
        }
        scope_free(g->scope);
    }
}

TEST(a_chain_of_any_length_needs_room_for_two_tensors)
{
    Graph *g = graph_create(test_scope, 1000);
    Life lives[KERNELS];
    for (int i = 0; i < KERNELS; i++)
        lives[i] = life_of(g, i == 0, 1024, i, i + 1);
    ck_assert_uint_eq(place(g, lives, KERNELS).bytes, sizeof(Word) * 1024 * 2);
}

static void place_too_much(void *g)
{
    Life life = life_of(g, false, (1 << 18) + 1, 0, 1);
    memory_check_size(memory_create(g, &TARGET), life.node);
}

TEST(a_tensor_past_the_limit_of_the_device_is_refused)
{
    ck_assert(!scope_try(test_scope, place_too_much, graph_create(test_scope, 10)));
    expect_error("placing", &test_scope->error, ERR_LIMIT_EXCEEDED, NULL, "1 MiB");
}

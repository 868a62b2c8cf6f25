#include "engine/formats/tensorflow/graph_order.h"

#include "engine/base/text.h"

#include <string.h>

bool node_is(const cJSON *node, const char *ops)
{
    return is_one_of(json_text(node, "op", "?"), ops);
}

void *table_referred(const Table *by_name, const char *reference)
{
    reference += *reference == '^';
    return table_get(by_name, reference, strcspn(reference, ":"));
}

const char *input_that_is(const SortedNodes *sorted, const cJSON *node, const char *op)
{
    const cJSON *input;
    cJSON_ArrayForEach (input, json_get(node, "input"))
        if (cJSON_IsString(input) && *input->valuestring != '^' &&
            node_is(table_referred(&sorted->by_name, input->valuestring), op))
            return input->valuestring;
    return NULL;
}

typedef struct {
    const cJSON *node, *next_input;
} Visit;

/* Depth first, on a stack of our own, since a chain of nodes may be deeper than the C stack. */
SortedNodes nodes_sorted(Scope *scope, const cJSON *nodes)
{
    SortedNodes sorted = {.by_name = {scope}};
    Table reached = {scope};
    LIST(Visit) stack = {0};
    const cJSON *node;
    cJSON_ArrayForEach (node, nodes)
        table_put(&sorted.by_name, json_text(node, "name", ""), node);
    for (const cJSON *root = nodes ? nodes->child : NULL; root || stack.count;) {
        Visit *top = stack.count ? &stack.at[stack.count - 1] : NULL;
        if (!top) {
            node = root;
            root = root->next;
        } else if (top->next_input) {
            const char *reference = cJSON_GetStringValue(top->next_input);
            top->next_input = top->next_input->next;
            node = reference ? table_referred(&sorted.by_name, reference) : NULL;
        } else {
            PUSH(scope, sorted.nodes, top->node);
            stack.count--;
            continue;
        }
        if (!node || table_get(&reached, (const void *)&node, sizeof(void *)) ||
            (top && node_is(node, "NextIteration")))
            continue;
        table_entry(&reached, (const void *)&node, sizeof(void *))->value = scope;
        PUSH(scope, stack, (Visit){node, cJSON_GetArrayItem(json_get(node, "input"), 0)});
    }
    return sorted;
}

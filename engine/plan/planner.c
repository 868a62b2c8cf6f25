#include "engine/plan/planner.h"

#include <string.h>

Node *planner_feed(Planner *p, Feed feed, Shape shape)
{
    if (feed.dtype == DT_COMPLEX64)
        shape_push(p->g, &shape, 2);
    PUSH(&p->plan->scope, p->plan->feeds, feed);
    return input(p->g, p->plan->feeds.count - 1, dtype_part(feed.dtype), shape);
}

Node *planner_stored(Planner *p, Value value)
{
    Graph *g = p->g;
    if (!value.imag)
        return value.real;
    Shape column = SHAPE(value.real->size, 1);
    return where(g, is_zero(g, positions(g, SHAPE(2))), reshape(g, value.real, column),
                 reshape(g, value.imag, column));
}

Value planner_value(Planner *p, TensorName name)
{
    Value value = network_value(p->network, name.name, name.path);
    p->scope->at = p->host.pending ? p->host.pending->path : name.path;
    require(p, !value.items, ERR_INVALID_REQUEST,
            "\"%.80s\" is a sequence or an empty optional value, and a reply holds only tensors",
            name.name);
    return value;
}

void planner_add_result(Planner *p, Section section, const char *name, Value value)
{
    if (!value.real)
        return;
    Scope *home = &p->plan->scope;
    Tensor tensor = {value_dtype(value), value.real->shape, NULL};
    PUSH(home, p->results, (Result){section, scope_printf(home, "%s", name), tensor});
    PUSH(p->scope, p->nodes, planner_stored(p, value));
}

void planner_report(Planner *p, Section section, TensorNames names, const Value *values)
{
    for (int i = 0; i < names.count; i++) {
        const char *name = names.at[i].name;
        TableEntry *entry = table_entry(&p->reported[section], name, strlen(name));
        p->scope->at = names.at[i].path;
        require(p, !entry->value, ERR_DUPLICATE, "\"%.80s\" is asked for twice", name);
        entry->value = p;
        planner_add_result(p, section, name, values ? values[i] : planner_value(p, names.at[i]));
    }
}

#include "tests/ops/case.h"

#include "tests/support/test.h"

int case_input_count(const Case *c)
{
    int count = 0;
    while (count < CASE_INPUTS && c->inputs[count])
        count++;
    return count;
}

/* The inputs go in as they were written, since their form decides how they may be converted. */
Draft case_draft(const Case *c)
{
    Draft draft = draft_create();
    Text names = {.scope = test_scope};
    for (int i = 0; i < case_input_count(c); i++) {
        text_printf(&draft.inputs, "%s'%c': %s", i ? ", " : "", 'a' + i, c->inputs[i]);
        text_printf(&names, "%s'%c'", i ? ", " : "", 'a' + i);
    }
    text_add(&draft.nodes, c->nodes ? c->nodes : "");
    draft_node(&draft, "y", c->op, c->arguments ? c->arguments : text_string(&names), c->attrs);
    return draft;
}

Tensor case_wanted(const Case *c)
{
    if (!c->formula)
        return tensor_from(c->wanted);
    Tensor x = tensor_from(c->inputs[0]), y = tensor_zeros(DT_FLOAT32, x.shape);
    for (size_t i = 0; i < tensor_numbers(&x); i++)
        y.data[i].f = (float)c->formula(tensor_at(&x, i));
    return y;
}

const char *case_fields(const Case *c)
{
    Text fields = {.scope = test_scope}, wrt = fields;
    text_printf(&fields, "'outputs': ['y:%d'", c->output);
    for (int i = 0; i < COUNT_OF(c->more) && c->more[i]; i++)
        text_printf(&fields, ", 'y:%d'", c->output + 1 + i);
    text_add(&fields, "]");
    for (int i = 0; i < CASE_INPUTS; i++)
        if (c->gradients[i])
            text_printf(&wrt, "%s'%c'", wrt.length ? ", " : "", 'a' + i);
    if (wrt.length)
        text_printf(&fields, ", 'gradients': {'of': 'y:%d', 'wrt': [%s]}", c->output,
                    text_string(&wrt));
    return text_string(&fields);
}

const char *case_label(int family, const Case *c)
{
    return FORMAT("%s_CASES[%td], %s of %s (%s)", FAMILIES[family].name, c - FAMILIES[family].rows,
                  c->op, c->inputs[0] ? c->inputs[0] : "none", engine_label());
}

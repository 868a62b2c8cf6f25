/* Jacobian goes by rows unless columns are fewer. So padding the result forces forward mode, and
 * keeping no more of its elements than x has forces reverse mode. */
#include "tests/ops/jacobians.h"

#include "tests/support/test.h"

static Draft draft_copy(Draft from)
{
    Draft draft = draft_create();
    text_add(&draft.inputs, text_string(&from.inputs));
    text_add(&draft.nodes, text_string(&from.nodes));
    return draft;
}

/* The Jacobian of the node "flat", with zeros for rows past its end. */
static Tensor by_rows(const Draft *base, const char *x, int rows, int columns)
{
    Tensor jacobian = tensor_zeros(DT_FLOAT32, SHAPE(rows + columns, columns));
    for (int row = 0; row < rows; row++) {
        Draft draft = draft_copy(*base);
        Tensor unit = tensor_zeros(DT_FLOAT32, SHAPE(rows));
        unit.data[row].f = 1;
        draft_input(&draft, "unit", unit);
        draft_node(&draft, "row", "Grad", FORMAT("'flat', '%s', 'unit'", x), NULL);
        memcpy(jacobian.data + (size_t)row * columns,
               run_request(draft_json(&draft, "'outputs': ['row']"))->tensor.data,
               columns * sizeof(Word));
    }
    return jacobian;
}

static void check_modes(const char *label, Draft draft, const char *of, int rows, const char *x,
                        int columns)
{
    draft = draft_copy(draft);
    draft_node(&draft, "flat", "Reshape", FORMAT("'%s'", of), "'shape': [-1]");
    Tensor wanted = by_rows(&draft, x, rows, columns);
    draft_node(&draft, "many", "Pad", "'flat'", FORMAT("'paddings': [[0, %d]]", columns));
    draft_node(&draft, "few", "Slice", "'flat'",
               FORMAT("'begin': 0, 'size': %d", MIN(rows, columns)));
    draft_node(&draft, "forward", "Jacobian", FORMAT("'many', '%s'", x), NULL);
    draft_node(&draft, "reverse", "Jacobian", FORMAT("'few', '%s'", x), NULL);
    const Result *results = run_request(draft_json(&draft, "'outputs': ['forward', 'reverse']"));
    for (int mode = 0; mode < 2; mode++) {
        Tensor got = results[mode].tensor;
        got.shape = SHAPE(got.shape.dim[0], (int)shape_span(&got.shape, 1, got.shape.rank));
        wanted.shape.dim[0] = mode ? MIN(rows, columns) : rows + columns;
        expect_tensor(FORMAT("%s in %s mode", label, results[mode].name), got, wanted,
                      relative_to_largest(&wanted, 2e-6));
    }
}

void expect_jacobians(const char *label, const Draft *draft, const char *of, Shape shape,
                      const char *x, Shape x_shape)
{
    int columns = (int)shape_size(&x_shape);
    check_modes(FORMAT("%s, Jacobian", label), *draft, of, (int)shape_size(&shape), x, columns);
    Draft second = draft_copy(*draft);
    draft_node(&second, "energy", "Square", FORMAT("'%s'", of), NULL);
    draft_node(&second, "force", "Grad", FORMAT("'energy', '%s'", x), NULL);
    check_modes(FORMAT("%s, Hessian", label), second, "force", columns, x, columns);
}

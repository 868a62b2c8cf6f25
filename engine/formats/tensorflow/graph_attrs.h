/* The attrs of a GraphDef node, and the rules that make our ops' attrs from them and from its
 * inputs. */
#pragma once

#include "engine/model/lowering.h"

/* ForeignNode.data. Control inputs come after the others. */
typedef struct {
    const struct GraphOp *op;
    const cJSON *attrs;
    int data_inputs;
} GraphNode;

AttrValue graph_attr(Scope *scope, const cJSON *attrs, const char *name);
/* The same for the node that is being lowered. */
AttrValue node_attr(Lowering *l, const char *name);
int node_int(Lowering *l, const char *name, int fallback);
bool node_flag(Lowering *l, const char *name);
bool node_channels_first(Lowering *l);
/* Fails for strings, resources and the like. */
DType graph_dtype(Scope *scope, AttrValue type);

typedef AttrValue AttrFilter(Lowering *l, AttrValue value);

AttrFilter spatial_entries; /* of a list that also has the batch's and the channels' */
AttrFilter lower_case;
AttrFilter padding_scheme; /* a name, or the pairs of "explicit_paddings" */
AttrFilter dtype_by_name;
AttrFilter sole_entry; /* of a list of one */

/* How one attr of our op is made. */
typedef struct {
    const char *name;
    const char *from_attr;
    bool from_input;
    int input;          /* -1 is the last */
    AttrFilter *filter; /* may be NULL */
    AttrValue fallback; /* if the node has no such attr or input */
} AttrRule;

#define FROM_ATTR(name) .from_attr = (name)
#define FROM_INPUT(i) .from_input = true, .input = (i)

/* Both take MAX_ATTRS rules, of which the last may be empty. */

/* Those that need a value which is still to be fetched are left out, with a stage pending. */
Attrs rules_attrs(Lowering *l, const AttrRule *rules);
/* The node's inputs that no rule makes an attr of. */
ValueList rules_operands(Lowering *l, const AttrRule *rules);

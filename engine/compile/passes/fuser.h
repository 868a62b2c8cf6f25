/* Fusion while it is under way, as fuse.c and fuse_rows.c share it. */
#pragma once

#include "engine/compile/passes/group.h"
#include "engine/compile/program.h"

enum {
    MAX_NODES = 96,  /* in a kernel, which also bounds the emitter's recursion */
    MAX_COST = 1200, /* longer shaders compile slowly */
};

/* A root that a tree reads. */
typedef struct {
    Node *node;
    bool aligned;   /* element i is read only for element i */
    bool looked_up; /* some element is read at a place that the data gives */
    int spread; /* if not 0, element i / spread is read for element i, or for a reduction's term i
                 */
} Leaf;

typedef struct {
    Leaf *leaves;
    int leaf_count, nodes, cost;
} Tree;

typedef struct Draft {
    Group group;
    Tree tree;
    const Node *loop;          /* whose body it is in, or NULL */
    LIST(struct Draft *) body; /* of a LOOP */
    int size;
    int sequence;
    int delay; /* among those that were moved up behind the same group */
    bool read; /* by another group, so it can no longer be postponed */
} Draft;

typedef struct Facts {
    bool root, result, light, repeated;
    /* Arithmetic that follows a product is free in that kernel, and dear where it is read through
     * an index map. */
    bool follows_product, viewed;
    bool given;       /* no kernel writes it */
    bool packed;      /* a packed product reads it by address, so it must be stored */
    const Node *loop; /* the innermost that it varies with, or NULL */
    int users;
    const Node *last_user;
    Tree tree;
    int readers; /* trees outside its group that have it as a leaf */
    Draft *writer, *last_reader;
} Facts;

typedef struct {
    Scope *scope;
    NodeList order;
    Facts *facts;
    const Target *target;
    int bindings;
    LIST(Draft *) drafts;
    int sequence;
} Fuser;

/* Elementwise work, which may be inlined into its user. */
bool node_is_arithmetic(const Node *node);
/* A node that needs a skeleton of its own: neither arithmetic, nor indexing, nor a leaf. */
bool node_is_anchor(const Node *node);

/* `tree` must have room for another leaf. */
void tree_add_leaf(Tree *tree, Leaf leaf);
bool tree_has_leaf(const Tree *tree, const Node *node);
/* An empty group that will start with this root. */
Draft *fuser_draft(Fuser *f, Node *root);

/* Factorisations and solves, as LINALG nodes, and their derivatives. Every operand is a batch of
 * matrices, [batch, rows, columns]. */
#pragma once

#include "engine/graph/graph.h"

/* [batch, side, side], with ones on the diagonals. */
Node *identity_matrices(Graph *g, DType dtype, int batch, int side);

Node *cholesky(Graph *g, Node *x);
/* Reads only one triangle of a. The options are those of routine.h. */
Node *triangular_solve(Graph *g, Node *a, Node *b, int options);

/* The factors, in a form that only the two functions below may read. */
Node *lu_factor(Graph *g, Node *x);
Node *lu_solve(Graph *g, Node *factors, Node *b, int options);

typedef struct {
    Node *log, *sign; /* [batch, 1, 1] */
} LogDeterminant;

LogDeterminant lu_log_determinant(Graph *g, Node *factors);

typedef struct {
    Node *values;  /* [batch, 1, side], rising */
    Node *vectors; /* as columns */
} Eigensystem;

Eigensystem eigh(Graph *g, Node *x);

/* What the cotangent dy of the LINALG node y contributes to that of an operand, or NULL. */
Node *linalg_rule(Graph *g, Node *y, int operand, Node *dy);
bool linalg_is_solve(const Node *node);

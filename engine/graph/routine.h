/* The routines of dense linear algebra, which the host runs from LAPACK and not as generated
 * kernels. Every operand and result is a batch of matrices, [batch, rows, columns]. A member that
 * cannot be factorised or solved is NaN, and leaves the others alone. */
#pragma once

typedef enum {
    ROUTINE_CHOLESKY,          /* the lower factor of the symmetric part of x */
    ROUTINE_CHOLESKY_GRADIENT, /* x's cotangent, from that factor and the factor's cotangent */
    ROUTINE_TRIANGULAR_SOLVE,  /* of a and b, by the options below */
    ROUTINE_LU,                /* [n + 1, n]: the factors of x by columns, and a row of pivots */
    ROUTINE_LU_SOLVE,          /* of such factors and b */
    ROUTINE_LU_LOG_DET,        /* [2, 1], from such factors: log |det x| and its sign */
    ROUTINE_EIGH,              /* [n + 1, n]: the eigenvectors as rows, and a row of eigenvalues */
    ROUTINE_EIGENVALUES, /* [1, n], of x and its EIGH: that last row, with its gradient by x */
    /* Only the compiler makes this, and it is not LAPACK's. x is the panels of a packed weight
     * matrix whose depth is the option, and the result is laid out as engine/compile/balanced.h
     * says. */
    ROUTINE_BALANCE,
} Routine;

/* Options of the solves. */
enum { SOLVE_TRANSPOSED = 1, SOLVE_UPPER = 2, SOLVE_UNIT_DIAGONAL = 4 };

/* Up to this side, a call of the library and its lock take longer than the arithmetic. */
enum { SMALL_MATRIX = 8 };

/* What LAPACK's syevd needs beside its matrix: 2 n^2 + 6 n + 1 numbers and 5 n + 3 ints. */
#define EIGH_WORK_ROWS(n) (2 * (n) + 7)
enum { EIGH_INT_ROWS = 8 };

/* A routine with its sizes, as a step of a program. */
typedef struct {
    Routine routine;
    int options;
    int side;          /* of the first operand's matrices */
    int columns;       /* of the result's */
    int result_rows;   /* with any that are working memory */
    int column_blocks; /* items for each matrix: a solve's columns are independent */
    int given_rows;    /* of the first operand's matrices */
} RoutineCall;

/* The functions of OpenBLAS that the routines call. They take matrices by columns, and run on the
 * caller's thread alone. Any thread may call them. */
#pragma once

#include "engine/base/error.h"

#include <stddef.h>

/* Fortran takes every argument by address, and then the length of each string. */
typedef const char *Letter;
typedef const int *Count;

/* For one dtype, which is that of every void pointer. */
typedef struct {
    void (*gemm)(Letter transpose_a, Letter transpose_b, Count m, Count n, Count k,
                 const void *alpha, const void *a, Count lda, const void *b, Count ldb,
                 const void *beta, void *c, Count ldc);
    void (*symm)(Letter side, Letter triangle, Count m, Count n, const void *alpha, const void *a,
                 Count lda, const void *b, Count ldb, const void *beta, void *c, Count ldc);
    void (*trsm)(Letter side, Letter triangle, Letter transpose, Letter diagonal, Count m, Count n,
                 const void *alpha, const void *a, Count lda, void *b, Count ldb);
    void (*trsv)(Letter triangle, Letter transpose, Letter diagonal, Count n, const void *a,
                 Count lda, void *x, Count stride);
    void (*potrf)(Letter triangle, Count n, void *a, Count lda, int *info);
    void (*getrf)(Count m, Count n, void *a, Count lda, void *pivots, int *info);
    void (*syevd)(Letter job, Letter triangle, Count n, void *a, Count lda, void *values,
                  void *work, Count work_length, void *ints, Count ints_length, int *info,
                  size_t job_length, size_t triangle_length);
} Blas;

typedef struct {
    Blas float32, float64;
} OpenBlas;

/* Loads the library the first time. NULL, with the reason, if it is not installed. */
const OpenBlas *openblas_load(Error *error);

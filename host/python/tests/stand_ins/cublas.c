/* Stands in for cuBLAS, cuBLASLt and cuSOLVER. It computes nothing, and answers each routine with a
 * status of its own. A handle or a descriptor is an array of its settings. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#ifndef DECLINED
#define DECLINED 99
#endif

typedef int64_t word;

#define BOTH_FORMS(name) int name(void) { return DECLINED; } int name##_64(void) { return DECLINED; }
BOTH_FORMS(cublasSgemm_v2) BOTH_FORMS(cublasSgemmEx) BOTH_FORMS(cublasSgemmStridedBatched)
BOTH_FORMS(cublasCgemm_v2) BOTH_FORMS(cublasCgemmEx) BOTH_FORMS(cublasCgemmStridedBatched)
BOTH_FORMS(cublasGemmEx) BOTH_FORMS(cublasGemmStridedBatchedEx)
BOTH_FORMS(cublasSsyrk_v2) BOTH_FORMS(cublasSsyrkx) BOTH_FORMS(cublasCherk_v2)
BOTH_FORMS(cublasCsyrk_v2) BOTH_FORMS(cublasCsyrkx) BOTH_FORMS(cublasStrsm_v2) BOTH_FORMS(cublasCtrsm_v2)
#define ONE_FORM(name) int name(void) { return DECLINED; }
ONE_FORM(cublasLtMatmul) ONE_FORM(cusolverDnSpotrf) ONE_FORM(cusolverDnCpotrf) ONE_FORM(cusolverDnXpotrf)

static word *settings(void) { return calloc(32, sizeof(word)); }

int cublasCreate_v2(word **handle) { return *handle = settings(), 0; }
int cublasGetStream_v2(const word *handle, word *stream) { return *stream = handle[0], 0; }
int cublasGetMathMode(const word *handle, int *mode) { return *mode = handle[1], 0; }
int cublasGetPointerMode_v2(const word *handle, int *mode) { return *mode = handle[2], 0; }
int cublasGetSmCountTarget(const word *handle, int *count) { return *count = handle[3], 0; }

int cusolverDnCreate(word **handle) { return *handle = settings(), 0; }
int cusolverDnGetStream(const word *handle, word *stream) { return *stream = handle[0], 0; }
int cusolverDnGetMathMode(const word *handle, int *mode) { return *mode = 1 + handle[1], 0; }
int cusolverDnSetMathMode(word *handle, int mode) { return handle[1] = mode - 1, 0; }

int cublasLtMatmulDescCreate(word **operation, int compute_type, int scale_type) {
    word *it = *operation = settings();
    return it[0] = compute_type, it[1] = scale_type, it[6] = 2, it[7] = 1, it[26] = -1, 0;
}

int cublasLtMatrixLayoutCreate(word **layout, int type, word rows, word columns, word leading) {
    word *it = *layout = settings();
    return it[0] = type, it[2] = rows, it[3] = columns, it[4] = leading, it[5] = 1, 0;
}

static int copy(void *to, const void *from, size_t size, int is_wide) {
    return size == (is_wide ? 8 : 4) ? memcpy(to, from, size), 0 : 7;
}

#define ATTRIBUTES(kind, is_wide) \
    int cublasLt##kind##GetAttribute(word *it, int name, void *to, size_t size) { return copy(to, it + name, size, is_wide); } \
    int cublasLt##kind##SetAttribute(word *it, int name, void *from, size_t size) { return copy(it + name, from, size, is_wide); }
ATTRIBUTES(MatmulDesc, name == 8 || (name >= 17 && name <= 21))
ATTRIBUTES(MatrixLayout, name >= 2 && name <= 7 && name != 5)

# What the kernels share: row-major BLAS, and leaf loops with run-time CPU dispatch.

from cython cimport floating
from scipy.linalg.cython_blas cimport dgemm, sdot, sgemm


cdef extern from *:
    """
    #ifdef SRMVEC_HAS_CLONES
    #define SRMVEC_LEAF __attribute__((target_clones("avx2", "default"))) void
    #else
    #define SRMVEC_LEAF void
    #endif
    """
    # A function that returns `leaf` returns nothing, and has an AVX2 twin where that is possible.
    ctypedef void leaf "SRMVEC_LEAF"


cdef inline void gemm(
    bint transpose_a, bint transpose_b, int rows, int columns, int inner,
    floating alpha, const floating* a, int a_stride, const floating* b, int b_stride,
    floating beta, floating* c, int c_stride,
) noexcept nogil:
    """Set c (rows, columns) to alpha op(a) op(b) + beta c. A stride is a stored row's length."""
    # BLAS is column-major, where the same memory holds c.T = op(b).T op(a).T.
    cdef char op_a = b"T" if transpose_a else b"N"
    cdef char op_b = b"T" if transpose_b else b"N"
    if floating is float:
        sgemm(&op_b, &op_a, &columns, &rows, &inner, &alpha, <float*>b, &b_stride,
              <float*>a, &a_stride, &beta, c, &c_stride)
    else:
        dgemm(&op_b, &op_a, &columns, &rows, &inner, &alpha, <double*>b, &b_stride,
              <double*>a, &a_stride, &beta, c, &c_stride)


cdef inline float dot(const float* x, const float* y, int size) noexcept nogil:
    cdef int step = 1
    return sdot(&size, <float*>x, &step, <float*>y, &step)


cdef inline void multiply(
    const float* x, const float* y, Py_ssize_t size, float* out
) noexcept nogil:
    cdef Py_ssize_t c
    for c in range(size):
        out[c] = x[c] * y[c]

"""One step of a three-term recurrence in a sparse matrix, on a block of vectors."""

from cython.parallel cimport prange

from srmvec._kernels.common cimport leaf


def recur(
    const Py_ssize_t[::1] starts, const int[::1] columns, const float[::1] values,
    const float[:, ::1] x, float gain, float shift, float[:, ::1] older,
    Py_ssize_t first, Py_ssize_t last, int n_threads,
):
    """Overwrite rows first to last of `older` with gain (A x - shift x) - older, for a CSR A."""
    cdef Py_ssize_t i
    for i in prange(first, last, nogil=True, num_threads=n_threads, schedule="static"):
        update(starts[i], starts[i + 1], &columns[0], &values[0], &x[0, 0], x.shape[1], i,
               gain, shift, &older[i, 0])


cdef leaf update(
    Py_ssize_t first, Py_ssize_t last, const int* columns, const float* values, const float* x,
    Py_ssize_t width, Py_ssize_t row, float gain, float shift, float* out,
) noexcept nogil:
    cdef Py_ssize_t entry = first, a
    cdef const float* p
    cdef const float* q
    cdef const float* r
    cdef const float* s
    cdef float u, v, w, y
    p = x + row * width
    u = -gain * shift
    for a in range(width):
        out[a] = u * p[a] - out[a]
    while entry + 4 <= last:  # four rows to a pass, so that `out` is stored less often
        p, q = x + columns[entry] * width, x + columns[entry + 1] * width
        r, s = x + columns[entry + 2] * width, x + columns[entry + 3] * width
        u, v = gain * values[entry], gain * values[entry + 1]
        w, y = gain * values[entry + 2], gain * values[entry + 3]
        for a in range(width):
            out[a] += (u * p[a] + v * q[a]) + (w * r[a] + y * s[a])
        entry += 4
    while entry < last:
        p, u = x + columns[entry] * width, gain * values[entry]
        for a in range(width):
            out[a] += u * p[a]
        entry += 1

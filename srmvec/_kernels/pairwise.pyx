"""The stress over all pairs, multiplied out so that no residual is ever formed.

With the masses M and A = M E, the matrix P = M A' holds 1 less each conflict. The stress and its
gradient need only P A and D A, for the distances D. Each of these is given as two factors.
"""

from cython.parallel cimport prange

from srmvec._kernels.common cimport gemm, leaf

cdef enum:
    TILE = 96  # rows that a thread takes at a time
    LANES = 4


def inner_products(
    const double[:, ::1] left, const double[:, ::1] right, double[:, ::1] out, int n_threads
):
    """Set out to left right'."""
    cdef Py_ssize_t i, n = left.shape[0], f = left.shape[1], m = right.shape[0]
    for i in prange(0, n, TILE, nogil=True, num_threads=n_threads, schedule="dynamic"):
        gemm[double](False, True, min(<Py_ssize_t>TILE, n - i), m, f, 1, &left[i, 0], f,
                     &right[0, 0], f, 0, &out[i, 0], m)


def pull(
    const double[:, ::1] left, const double[:, ::1] right, const double[::1] diagonal,
    const double[:, ::1] masses, const double[:, ::1] meeting, double[:, ::1] out,
    double[::1] sums, int n_threads,
):
    """Set out to left right - diagonal A, which leaves out the pairs i = j.

    `sums` gets the inner product of each of its rows with that of M.
    """
    cdef Py_ssize_t i, row, rows, n = out.shape[0], f = out.shape[1], inner = left.shape[1]
    for i in prange(0, n, TILE, nogil=True, num_threads=n_threads, schedule="dynamic"):
        rows = min(<Py_ssize_t>TILE, n - i)
        gemm[double](False, False, rows, f, inner, 1, &left[i, 0], inner, &right[0, 0], f,
                     0, &out[i, 0], f)
        for row in range(i, i + rows):
            shed(&out[row, 0], diagonal[row], &meeting[row, 0], &masses[row, 0], &sums[row], f)


def assemble(
    const double[:, ::1] meeting, const double[::1] total, const double[:, ::1] by_distance,
    double level, double slope, double scale, double[:, ::1] by_agreement, int n_threads,
):
    """Overwrite P A with scale (slope P A + D A - level (total - A)), which is the gradient."""
    cdef Py_ssize_t i, a
    for i in prange(meeting.shape[0], nogil=True, num_threads=n_threads, schedule="static"):
        for a in range(meeting.shape[1]):
            by_agreement[i, a] = scale * (slope * by_agreement[i, a] + by_distance[i, a]
                                          - level * (total[a] - meeting[i, a]))


cdef leaf shed(
    double* out, double own, const double* meeting, const double* masses, double* total,
    Py_ssize_t f,
) noexcept nogil:
    cdef double[LANES] lanes
    cdef Py_ssize_t a, lane
    for a in range(f):
        out[a] -= own * meeting[a]
    for lane in range(LANES):
        lanes[lane] = 0
    for a in range(f // LANES):
        for lane in range(LANES):
            lanes[lane] += out[a * LANES + lane] * masses[a * LANES + lane]
    total[0] = (lanes[0] + lanes[1]) + (lanes[2] + lanes[3])
    for a in range(f - f % LANES, f):
        total[0] += out[a] * masses[a]

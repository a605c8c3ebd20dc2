"""One gradient step on softmax parameters, each with its own step size."""

from cython.parallel cimport prange
from libc.math cimport exp
from libc.string cimport memcpy

cdef double GROW = 1.2, SHRINK = 0.8
cdef double LONGEST = 1e30  # a mass that keeps falling would otherwise overflow its step


def softmax_step(
    const double[:, ::1] masses, const double[:, ::1] gradient, const unsigned char[::1] pinned,
    bint retry, double[:, ::1] steps, signed char[:, ::1] signs, double[:, ::1] out, int n_threads,
):
    """Adapt `steps`, or halve them on a `retry`, and write the masses after the step to `out`.

    `gradient` is in the masses. `signs` remembers the sign of each parameter's derivative.
    """
    cdef Py_ssize_t i, f = masses.shape[1]
    for i in prange(masses.shape[0], nogil=True, num_threads=n_threads, schedule="static"):
        if pinned[i]:
            memcpy(&out[i, 0], &masses[i, 0], f * sizeof(double))
        else:
            step_row(&masses[i, 0], &gradient[i, 0], retry, &steps[i, 0], &signs[i, 0],
                     &out[i, 0], f)


cdef void step_row(
    const double* m, const double* g, bint retry, double* steps, signed char* signs, double* out,
    Py_ssize_t f,
) noexcept nogil:
    cdef Py_ssize_t a
    cdef double slope, mean = 0, top = 0, total = 0
    cdef signed char sign
    for a in range(f):
        mean += m[a] * g[a]
    for a in range(f):
        slope = m[a] * (g[a] - mean)
        sign = (slope > 0) - (slope < 0)
        if retry:
            steps[a] /= 2
        elif sign * signs[a] != 0:
            steps[a] = min(steps[a] * (GROW if sign == signs[a] else SHRINK), LONGEST)
        signs[a] = sign
        out[a] = -steps[a] * slope
        top = max(top, out[a])
    # Adding to a parameter multiplies its mass, so the parameters themselves need no storage.
    for a in range(f):
        out[a] = m[a] * exp(out[a] - top)
        total += out[a]
    for a in range(f):
        out[a] /= total

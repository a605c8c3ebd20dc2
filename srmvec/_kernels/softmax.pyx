"""One gradient step on softmax parameters, each with its own step size."""

from cython.parallel cimport prange
from libc.string cimport memcpy

from srmvec._kernels.common cimport leaf

cdef double GROW = 1.2, SHRINK = 0.8  # as in Denoeux's evclust
cdef double LONGEST = 1e30  # a mass that keeps falling would otherwise overflow its step


def softmax_step(
    const double[:, ::1] masses, const double[:, ::1] gradient, const unsigned char[::1] pinned,
    bint retry, double least, double[:, ::1] steps, double[:, ::1] out, int n_threads,
):
    """Adapt `steps`, or halve them on a `retry`, and write the masses after the step to `out`.

    `gradient` is in the masses. A parameter's derivative is its mass times the gradient's excess
    over its mean. Only that excess is used, so that small masses move as fast as large ones. A
    step size carries the sign of the last excess. No mass falls below about `least`.
    """
    cdef Py_ssize_t i, f = masses.shape[1]
    for i in prange(masses.shape[0], nogil=True, num_threads=n_threads, schedule="static"):
        if pinned[i]:
            memcpy(&out[i, 0], &masses[i, 0], f * sizeof(double))
        else:
            step_row(&masses[i, 0], &gradient[i, 0], retry, least, &steps[i, 0], &out[i, 0], f)


cdef leaf step_row(
    const double* m, const double* g, bint retry, double least, double* steps, double* out,
    Py_ssize_t f,
) noexcept nogil:
    cdef Py_ssize_t a
    cdef double excess, step, move, mean = 0, total = 0
    cdef double grow = 0.5 if retry else GROW, shrink = 0.5 if retry else SHRINK
    for a in range(f):
        mean += m[a] * g[a]
    for a in range(f):
        excess = g[a] - mean
        step = steps[a] * (grow if steps[a] * excess > 0 else -shrink)
        # Beyond a move of 1 a step size has no effect, and would take long to shrink again.
        move = max(step * excess, 1.0)
        steps[a] = max(min(step / move, LONGEST), -LONGEST)
        move = abs(steps[a]) * excess
        # Adding to a parameter multiplies its mass: by exp(-move), here to the second order.
        out[a] = max(m[a] * (2 - move) / (2 + move), least)
    for a in range(f):
        total += out[a]
    total = 1 / total
    for a in range(f):
        out[a] *= total

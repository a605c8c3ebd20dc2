"""Enumerate focal sets, and multiply by E, where E[A, B] = 1 if A meets B, without forming it."""

from cython.parallel cimport prange, threadid
from libc.string cimport memcpy, memset

from srmvec._kernels.common cimport gemm

import numpy as np

cdef enum:
    TILE = 64  # rows that a thread takes at a time
    PANEL = 32  # rows of E that exist at a time, for sets with no structure


def enumerate_sets(unsigned char[:, ::1] out, Py_ssize_t size):
    """Mark the first len(out) subsets of `size` members, in lexicographic order, in zeroed rows."""
    cdef Py_ssize_t[::1] members = np.arange(size, dtype=np.intp)
    cdef Py_ssize_t row, k, moved, spare = out.shape[1] - size
    with nogil:
        for row in range(out.shape[0]):
            moved = -1
            for k in range(size):
                out[row, members[k]] = 1
                if members[k] < spare + k:
                    moved = k
            if moved < 0:
                break
            members[moved] += 1
            for k in range(moved + 1, size):
                members[k] = members[k - 1] + 1


cdef class Meets:
    """The product x E for one family of focal sets. Each subclass exploits one structure."""

    cdef void multiply(
        self, const double* x, double* out, Py_ssize_t rows, double* scratch
    ) noexcept nogil:
        pass

    def apply(self, const double[:, ::1] x, double[:, ::1] out, int n_threads):
        """Set out to x E."""
        cdef double[:, ::1] scratch = np.empty((n_threads, self.scratch_size))
        cdef Py_ssize_t i, n = x.shape[0]
        for i in prange(0, n, TILE, nogil=True, num_threads=n_threads, schedule="static"):
            self.multiply(&x[i, 0], &out[i, 0], min(<Py_ssize_t>TILE, n - i),
                          &scratch[threadid(), 0])


cdef class PowerSet(Meets):
    """Every subset, given as bit masks: what meets A is all but the subsets of its complement."""

    cdef const Py_ssize_t[::1] masks

    def __init__(self, const Py_ssize_t[::1] masks):
        self.masks = masks
        self.n_sets = self.scratch_size = masks.shape[0]

    cdef void multiply(
        self, const double* x, double* out, Py_ssize_t rows, double* within
    ) noexcept nogil:
        cdef const Py_ssize_t* masks = &self.masks[0]
        cdef Py_ssize_t _row, a, bit, low, f = self.n_sets, omega = f - 1
        for _row in range(rows):
            for a in range(f):
                within[masks[a]] = x[a]
            bit = 1
            while bit < f:  # the zeta transform, one cluster at a time
                low = 0
                while low < f:
                    for a in range(low, low + bit):
                        within[a + bit] += within[a]
                    low += 2 * bit
                bit *= 2
            for a in range(f):
                out[a] = within[omega] - within[omega ^ masks[a]]
            x += f
            out += f


cdef class Pairs(Meets):
    """The empty set, the singletons, any pairs of clusters, and the whole frame, in that order."""

    cdef const Py_ssize_t[:, ::1] pairs

    def __init__(self, Py_ssize_t n_clusters, const Py_ssize_t[:, ::1] pairs):
        self.pairs = pairs
        self.n_sets = n_clusters + pairs.shape[0] + 2
        self.scratch_size = n_clusters

    cdef void multiply(
        self, const double* x, double* out, Py_ssize_t rows, double* holding
    ) noexcept nogil:
        cdef Py_ssize_t _row, k, f = self.n_sets, u = self.scratch_size
        cdef double mass, total, omega
        for _row in range(rows):
            total = omega = x[f - 1]
            memcpy(holding, x + 1, u * sizeof(double))
            for k in range(f - u - 2):
                mass = x[1 + u + k]
                holding[self.pairs[k, 0]] += mass
                holding[self.pairs[k, 1]] += mass
                total += mass
            for k in range(u):
                out[1 + k] = holding[k] + omega
                total += x[1 + k]
            for k in range(f - u - 2):
                mass = holding[self.pairs[k, 0]] + holding[self.pairs[k, 1]]
                out[1 + u + k] = mass - x[1 + u + k] + omega
            out[0] = 0
            out[f - 1] = total
            x += f
            out += f


cdef class AnySets(Meets):
    """Sets with no structure, given as a (clusters, sets) table: E is made a panel at a time."""

    cdef const unsigned char[:, ::1] holds

    def __init__(self, const unsigned char[:, ::1] holds):
        self.holds = holds
        self.n_sets = holds.shape[1]
        self.scratch_size = PANEL * self.n_sets

    cdef void multiply(
        self, const double* x, double* out, Py_ssize_t rows, double* panel
    ) noexcept nogil:
        cdef Py_ssize_t part, first, height, a, b, k, f = self.n_sets
        cdef const unsigned char* holds
        for part in range((f + PANEL - 1) // PANEL):
            first = part * PANEL
            height = min(<Py_ssize_t>PANEL, f - first)
            memset(panel, 0, height * f * sizeof(double))
            for k in range(self.holds.shape[0]):
                holds = &self.holds[k, 0]
                for a in range(height):
                    if holds[first + a]:
                        for b in range(f):
                            panel[a * f + b] = max(panel[a * f + b], <double>holds[b])
            gemm[double](False, False, rows, f, height, 1, x + first, f, panel, f,
                         1 if first else 0, out, f)

"""Keep each query's k greatest inner products with a pool. Ties go to the first in the pool."""

from cython.parallel cimport prange, threadid
from libc.math cimport INFINITY
from libc.string cimport memset

from srmvec._kernels.common cimport gemm, leaf

import numpy as np

cdef enum:
    RUN = 32  # products that are tested against the k-th best at once


def top_k(
    const float[:, ::1] queries, const Py_ssize_t[::1] query_starts,
    const int[::1] query_columns, const float[::1] query_values,
    const float[:, ::1] pool, const Py_ssize_t[::1] column_starts,
    const int[::1] column_rows, const float[::1] column_values,
    Py_ssize_t itself, Py_ssize_t height, Py_ssize_t width,
    Py_ssize_t[:, ::1] near, float[:, ::1] best, int n_threads,
):
    """Fill `near` and `best`, greatest first, from tiles of `height` queries by `width` rows.

    A row has a dense and a sparse part; the pool's sparse part is stored by column, and if it has
    entries `width` must span the pool. Query i passes over the pool's row `itself` + i.
    """
    cdef float[:, ::1] scratch = np.empty((n_threads, height * width), dtype=np.float32)
    cdef Py_ssize_t n = queries.shape[0], m = pool.shape[0], d = pool.shape[1], k = near.shape[1]
    cdef Py_ssize_t task, first, count, part, start, run, i, entry
    cdef float* tile
    cdef float* row
    for task in prange((n + height - 1) // height, nogil=True, num_threads=n_threads,
                       schedule="dynamic"):
        tile = &scratch[threadid(), 0]
        first = task * height
        count = min(height, n - first)
        for i in range(first, first + count):
            for entry in range(k):
                near[i, entry] = entry
                best[i, entry] = -INFINITY
        for part in range((m + width - 1) // width):
            start = part * width
            run = min(width, m - start)
            if d:
                gemm[float](False, True, count, run, d, 1, &queries[first, 0], d,
                            &pool[start, 0], d, 0, tile, width)
            else:
                memset(tile, 0, count * width * sizeof(float))
            for i in range(first, first + count):
                row = tile + (i - first) * width
                for entry in range(query_starts[i], query_starts[i + 1]):
                    scatter(row, query_values[entry], &column_rows[0], &column_values[0],
                            &column_starts[query_columns[entry]])
                if start <= itself + i < start + run:
                    row[itself + i - start] = -INFINITY
                select(row, start, run, &near[i, 0], &best[i, 0], k)


cdef inline void scatter(
    float* row, float factor, const int* places, const float* values, const Py_ssize_t* span
) noexcept nogil:
    cdef Py_ssize_t entry
    for entry in range(span[0], span[1]):
        row[places[entry]] += factor * values[entry]


cdef leaf select(
    const float* row, Py_ssize_t start, Py_ssize_t size, Py_ssize_t* near, float* best,
    Py_ssize_t k,
) noexcept nogil:
    cdef Py_ssize_t j, at, place, first = 0
    cdef int hits
    cdef float bar = best[k - 1]
    while first < size:
        hits = 1
        if first + RUN <= size:
            hits = 0
            for j in range(RUN):
                hits += row[first + j] > bar
        if hits:
            for at in range(first, min(first + RUN, size)):
                if row[at] > bar:
                    place = k - 1
                    while place and best[place - 1] < row[at]:
                        best[place], near[place] = best[place - 1], near[place - 1]
                        place -= 1
                    best[place], near[place] = row[at], start + at
                    bar = best[k - 1]
        first += RUN

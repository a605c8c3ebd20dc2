"""Keep each query's k greatest inner products with a pool. Ties go to the first in the pool."""

from cython.parallel cimport prange, threadid
from libc.math cimport NAN, fabsf
from libc.string cimport memcpy, memmove, memset

from srmvec._kernels.common cimport gemm, leaf, multiply

import numpy as np

cdef enum:
    RUN = 32  # products that are tested against the k-th best at once
    SIDE = 128  # of a tile within a cell
    LAST = SIDE - 1


def top_k(
    const float[:, ::1] queries, const float[::1] signs, const Py_ssize_t[::1] query_starts,
    const int[::1] query_columns, const float[::1] query_values,
    const float[:, ::1] pool, const Py_ssize_t[:, ::1] column_starts,
    const int[::1] column_rows, const float[::1] column_values,
    const Py_ssize_t[:, ::1] tasks, Py_ssize_t side, bint in_pool, bint absolute,
    Py_ssize_t[:, ::1] near, float[:, ::1] best, int n_threads,
):
    """Improve `near` and `best`, greatest first, from tiles of `side` queries and pool rows.

    A task is a block of queries and a range of the pool's blocks. Rows have a dense and a sparse
    part; the queries' dense part is multiplied by `signs`, and the pool's sparse part is stored by
    column, block by block. With `in_pool` the queries are the pool, so a tile serves its columns
    too, and no two tasks may share a block. With `absolute`, the products lose their signs.
    """
    cdef float[:, ::1] scratch = np.empty((n_threads, (side + 1) * side), dtype=np.float32)
    cdef Py_ssize_t n = queries.shape[0], m = pool.shape[0], d = pool.shape[1], k = near.shape[1]
    cdef float[:, ::1] signed_rows = np.empty((n_threads, side * d + 1), dtype=np.float32)
    cdef Py_ssize_t task, first, count, part, start, run, i, entry
    cdef float* block
    cdef float* bars
    cdef float* row
    for task in prange(tasks.shape[0], nogil=True, num_threads=n_threads, schedule="dynamic"):
        bars = &scratch[threadid(), 0]
        first = tasks[task, 0] * side
        count = min(side, n - first)
        block = &signed_rows[threadid(), 0]
        for i in range(count if d else 0):
            multiply(&queries[first + i, 0], &signs[0], d, block + i * d)
        for part in range(tasks[task, 1], tasks[task, 2]):
            start = part * side
            run = min(side, m - start)
            if d:
                gemm[float](False, True, count, run, d, 1, block, d,
                            &pool[start, 0], d, 0, bars + side, side)
            else:
                memset(bars + side, 0, count * side * sizeof(float))
            for i in range(run if in_pool else 0):
                bars[i] = best[start + i, k - 1]
            for i in range(first, first + count):
                row = bars + (1 + i - first) * side
                for entry in range(query_starts[i], query_starts[i + 1]):
                    if column_rows.shape[0]:
                        scatter(row, query_values[entry], &column_rows[0], &column_values[0],
                                &column_starts[part, query_columns[entry]])
                if absolute:
                    drop_signs(row, run)
                if in_pool and start == first:
                    row[i - start] = NAN  # which beats nothing
                elif in_pool:
                    offer_to_columns(row, i, run, bars, &near[start, 0], &best[start, 0], k)
                offer_to_row(row, start, run, &near[i, 0], &best[i, 0], k)


def top_k_in_cells(
    const float[:, ::1] queries, const Py_ssize_t[::1] visitor_starts,
    const Py_ssize_t[::1] visitors, const float[:, ::1] pool, const Py_ssize_t[::1] cell_starts,
    Py_ssize_t[:, ::1] near, float[:, ::1] best,
):
    """Improve `near` and `best` likewise, from the cells of the pool that each query visits.

    A cell is a range of the pool's rows, and its visitors are a range of `visitors`.
    """
    cdef Py_ssize_t d = pool.shape[1], k = near.shape[1]
    cdef Py_ssize_t cell, block, first, count, part, start, run, a, i
    cdef float[:, ::1] gathered = np.empty((SIDE, d), dtype=np.float32)
    cdef float[:, ::1] tile = np.empty((SIDE, SIDE), dtype=np.float32)
    with nogil:
        for cell in range(cell_starts.shape[0] - 1):
            for block in range((visitor_starts[cell + 1] - visitor_starts[cell] + LAST) // SIDE):
                first = visitor_starts[cell] + block * SIDE
                count = min(<Py_ssize_t>SIDE, visitor_starts[cell + 1] - first)
                for a in range(count):
                    memcpy(&gathered[a, 0], &queries[visitors[first + a], 0], d * sizeof(float))
                for part in range((cell_starts[cell + 1] - cell_starts[cell] + LAST) // SIDE):
                    start = cell_starts[cell] + part * SIDE
                    run = min(<Py_ssize_t>SIDE, cell_starts[cell + 1] - start)
                    gemm[float](False, True, count, run, d, 1, &gathered[0, 0], d,
                                &pool[start, 0], d, 0, &tile[0, 0], SIDE)
                    for a in range(count):
                        i = visitors[first + a]
                        offer_to_row(&tile[a, 0], start, run, &near[i, 0], &best[i, 0], k)


cdef inline void scatter(
    float* row, float factor, const int* places, const float* values, const Py_ssize_t* span
) noexcept nogil:
    cdef Py_ssize_t entry
    for entry in range(span[0], span[1]):
        row[places[entry]] += factor * values[entry]


cdef leaf drop_signs(float* row, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(size):
        row[j] = fabsf(row[j])


cdef leaf offer_to_row(
    const float* row, Py_ssize_t start, Py_ssize_t size, Py_ssize_t* near, float* best,
    Py_ssize_t k,
) noexcept nogil:
    cdef Py_ssize_t j, first = 0
    cdef int hits
    cdef float bar = best[k - 1]
    while first < size:
        hits = first + RUN > size
        if not hits:
            for j in range(RUN):
                hits += row[first + j] >= bar
        for j in range(first, min(first + RUN, size) if hits else first):
            if row[j] >= bar:
                bar = insert(row[j], start + j, near, best, k)
        first += RUN


cdef leaf offer_to_columns(
    const float* row, Py_ssize_t index, Py_ssize_t size, float* bars, Py_ssize_t* near,
    float* best, Py_ssize_t k,
) noexcept nogil:
    cdef Py_ssize_t j, first = 0
    cdef int hits
    while first < size:
        hits = first + RUN > size
        if not hits:
            for j in range(RUN):
                hits += row[first + j] >= bars[first + j]
        for j in range(first, min(first + RUN, size) if hits else first):
            if row[j] >= bars[j]:
                bars[j] = insert(row[j], index, near + j * k, best + j * k, k)
        first += RUN


cdef inline float insert(
    float value, Py_ssize_t index, Py_ssize_t* near, float* best, Py_ssize_t k
) noexcept nogil:
    """Put a product in its place if it has one, and return the k-th best."""
    cdef Py_ssize_t j
    cdef int place = 0
    for j in range(k):  # to count them all takes no branches, and so less time than to search
        place += best[j] > value
    while place < k and best[place] == value and near[place] <= index:
        place += 1
    if place < k:
        memmove(best + place + 1, best + place, (k - 1 - place) * sizeof(float))
        memmove(near + place + 1, near + place, (k - 1 - place) * sizeof(Py_ssize_t))
        best[place], near[place] = value, index
    return best[k - 1]

"""Find each object's nearest among those that outrank it. Ties go to the highest ranked."""

from cython.parallel cimport prange, threadid

from srmvec._kernels.common cimport gemm, leaf

import numpy as np

cdef enum:
    WIDTH = 128  # objects in a tile
    RUN = 256  # candidates in a tile

TILE = WIDTH


def nearest_embedded(
    const float[:, ::1] z, const Py_ssize_t[::1] ranks, const float[:, ::1] candidates,
    Py_ssize_t first_rank, float[::1] best, Py_ssize_t[::1] parent, int n_threads,
):
    """Improve `best`, the greatest min(z_i . z_j, 1) so far, and `parent`, the rank of that j.

    `ranks` are those of the rows of z, and ascend. The candidates' ranks count up from
    `first_rank`.
    """
    cdef float[:, ::1] scratch = np.empty((n_threads, RUN * WIDTH), dtype=np.float32)
    cdef Py_ssize_t n = z.shape[0], r = z.shape[1], tiles = (n + WIDTH - 1) // WIDTH
    cdef Py_ssize_t task, part, i, j, width, run, count
    cdef float* tile
    for task in prange(tiles, nogil=True, num_threads=n_threads, schedule="dynamic"):
        tile = &scratch[threadid(), 0]
        i = (tiles - 1 - task) * WIDTH  # the longest tasks go first, so threads finish together
        width = min(<Py_ssize_t>WIDTH, n - i)
        count = min(candidates.shape[0], ranks[i + width - 1] - first_rank)
        for part in range((count + RUN - 1) // RUN):
            j = part * RUN
            run = min(<Py_ssize_t>RUN, count - j)
            gemm[float](False, True, run, width, r, 1, &candidates[j, 0], r, &z[i, 0], r,
                        0, tile, WIDTH)
            improve(tile, first_rank + j, run, &ranks[i], width, &best[i], &parent[i])


cdef leaf improve(
    const float* tile, Py_ssize_t first_rank, int run, const Py_ssize_t* ranks, Py_ssize_t width,
    float* best, Py_ssize_t* parent,
) noexcept nogil:
    cdef int[WIDTH] winner  # as wide as a float, so that the two vectorise together
    cdef Py_ssize_t b, outranked = 0
    cdef int a
    cdef float similarity, held, one = 1
    for b in range(width):
        winner[b] = -1
    for a in range(run):
        while outranked < width and ranks[outranked] <= first_rank + a:
            outranked += 1
        for b in range(outranked, width):
            similarity, held = min(tile[b], one), best[b]
            winner[b] = max(winner[b], a if similarity > held else -1)
            best[b] = max(held, similarity)
        tile += WIDTH
    for b in range(width):
        if winner[b] >= 0:
            parent[b] = first_rank + winner[b]

"""The product of a symmetric matrix, held as tiles of its upper triangle, with a thin matrix.

BLAS copies each tile before it multiplies, which so few columns cannot repay.
"""

from cython.parallel cimport prange


cdef extern from *:
    """
    #ifdef __GNUC__
    typedef double srmvec_lanes __attribute__((vector_size(32), aligned(8), may_alias));
    #define srmvec_prefetch(address) __builtin_prefetch(address, 0, 2)
    #else
    typedef double srmvec_lanes;
    #define srmvec_prefetch(address)
    #endif
    #ifdef SRMVEC_HAS_CLONES
    #define SRMVEC_FUSED_LEAF \\
        __attribute__((target_clones("fma", "default"), optimize("fp-contract=fast"))) void
    #else
    #define SRMVEC_FUSED_LEAF void
    #endif
    """
    # Like `leaf`, but its twin fuses each multiplication with its addition, as BLAS does.
    ctypedef void fused_leaf "SRMVEC_FUSED_LEAF"
    # Doubles that are worked on together. Left to itself, GCC vectorises the wrong loop.
    ctypedef double lanes "srmvec_lanes"
    void prefetch "srmvec_prefetch"(const double* address) noexcept nogil

cdef enum:
    SIDE = 120  # not a power of two, whose columns would compete for a few cache sets
    ROWS = 4
    WIDTH = 2  # ROWS by WIDTH sets of lanes stay in registers
    LINE = 8  # doubles in a cache line
    SHARE = SIDE // ROWS * SIDE  # how much of a tile one product fetches

TILE = SIDE
PANEL = WIDTH * sizeof(lanes) // sizeof(double)


def add_product(
    const double[:, :, ::1] tiles, const Py_ssize_t[:, ::1] corners, const double[:, :, ::1] x,
    double[:, :, ::1] out, int n_threads,
):
    """Add each tile, and its mirror image, times `x` to `out`.

    `corners` holds each tile's first row and column, and no two tiles may share either. `x` and
    `out` have shape (panels, rows, PANEL), with rows padded to whole tiles.
    """
    cdef Py_ssize_t task, panel, i, j
    cdef const double* ahead
    for task in prange(tiles.shape[0], nogil=True, num_threads=n_threads, schedule="static"):
        i = corners[task, 0]
        j = corners[task, 1]
        for panel in range(x.shape[0]):
            # Each product fetches a share of the next tile, so reading overlaps the arithmetic.
            ahead = &tiles[min(task + 1, tiles.shape[0] - 1), 0, 0] + panel % 2 * 2 * SHARE
            multiply(&tiles[task, 0, 0], SIDE, 1, <lanes*>&x[panel, j, 0],
                     <lanes*>&out[panel, i, 0], ahead)
            multiply(&tiles[task, 0, 0], 1, SIDE, <lanes*>&x[panel, i, 0],
                     <lanes*>&out[panel, j, 0], ahead + SHARE)


cdef fused_leaf multiply(
    const double* tile, Py_ssize_t down, Py_ssize_t across, const lanes* x, lanes* out,
    const double* ahead,
) noexcept nogil:
    cdef lanes[ROWS][WIDTH] totals
    cdef Py_ssize_t _, i, j, a
    for _ in range(SIDE // ROWS):
        for j in range(SIDE // LINE):
            prefetch(ahead + j * LINE)
        ahead += SIDE
        for i in range(ROWS):
            for a in range(WIDTH):
                totals[i][a] = out[i * WIDTH + a]
        for j in range(SIDE):
            for i in range(ROWS):
                for a in range(WIDTH):
                    totals[i][a] += tile[i * down + j * across] * x[j * WIDTH + a]
        for i in range(ROWS):
            for a in range(WIDTH):
                out[i * WIDTH + a] = totals[i][a]
        tile += ROWS * down
        out += ROWS * WIDTH

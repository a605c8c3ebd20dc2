"""Rank each object's clusters, and give masses to the nested sets of its best ones."""

from libc.stdint cimport uint64_t

import numpy as np


def greatest(
    const Py_ssize_t[::1] starts, const int[::1] columns, const double[::1] values,
    Py_ssize_t[:, ::1] order, double[:, ::1] levels,
):
    """Find the greatest positive entries of each CSR row. Ties go to the lowest column.

    `levels` must start at 0, and stays so beyond a row's entries.
    """
    cdef Py_ssize_t i, entry, place, filled, k = order.shape[1]
    cdef double value
    with nogil:
        for i in range(order.shape[0]):
            filled = 0
            for entry in range(starts[i], starts[i + 1]):
                value, place = values[entry], filled
                if value <= 0:
                    continue
                while place and (levels[i, place - 1] < value or levels[i, place - 1] == value
                                 and order[i, place - 1] > columns[entry]):
                    if place < k:
                        order[i, place] = order[i, place - 1]
                        levels[i, place] = levels[i, place - 1]
                    place -= 1
                if place < k:
                    order[i, place], levels[i, place] = columns[entry], value
                filled = min(filled + 1, k)


def nested_sets(
    const Py_ssize_t[:, ::1] order, const double[:, ::1] levels, const uint64_t[::1] codes,
    const uint64_t[::1] known, const Py_ssize_t[::1] by_code, const uint64_t[:, ::1] holds,
    const Py_ssize_t[::1] large, Py_ssize_t[:, ::1] sets,
):
    """Set sets[i, j] to the focal set of the clusters order[i, :j + 1], while levels are positive.

    A set is known by the sum of its clusters' codes: `known` has those sums in rising order, and
    `by_code` their sets. For a pair that is not focal the answer is -1, and for a larger set it is
    the first of `large` that holds it. Bit b of holds[c] says that large[b] holds cluster c.
    """
    cdef uint64_t[::1] holding = np.empty(holds.shape[1], dtype=np.uint64)
    cdef Py_ssize_t i, j, word, bit, low, high, middle
    cdef uint64_t sought
    with nogil:
        for i in range(sets.shape[0]):
            sought = 0
            for j in range(sets.shape[1]):
                if levels[i, j] <= 0:
                    break
                sought += codes[order[i, j]]
                for word in range(holding.shape[0]):
                    holding[word] = holds[order[i, j], word] & (holding[word] if j else ~0ULL)
                low, high = 0, known.shape[0] - 1
                while low < high:
                    middle = (low + high) // 2
                    if known[middle] < sought:
                        low = middle + 1
                    else:
                        high = middle
                if known[low] == sought:
                    sets[i, j] = by_code[low]
                elif j == 1:
                    sets[i, j] = -1
                else:
                    word = bit = 0
                    while not holding[word]:  # the last of `large` holds every cluster
                        word += 1
                    while not holding[word] >> bit & 1:
                        bit += 1
                    sets[i, j] = large[64 * word + bit]

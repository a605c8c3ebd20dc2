"""Find the greatest entries of each row of a sparse matrix."""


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

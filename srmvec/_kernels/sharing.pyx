"""Share the masses of focal sets among the clusters that they hold."""


def add_shares(
    const Py_ssize_t[::1] starts, const int[::1] sets, const double[::1] masses,
    const Py_ssize_t[::1] member_starts, const int[::1] members, const double[::1] shares,
    double[:, ::1] out,
):
    """For each mass of CSR row i, add its set's share of it to out[i, c], for each member c."""
    cdef Py_ssize_t i, entry, member, own, u = out.shape[1]
    cdef double part
    cdef double* row
    with nogil:
        for i in range(out.shape[0]):
            row = &out[i, 0]
            for entry in range(starts[i], starts[i + 1]):
                own = sets[entry]
                part = shares[own] * masses[entry]
                if member_starts[own + 1] - member_starts[own] == u:
                    for member in range(u):
                        row[member] += part
                else:
                    for member in range(member_starts[own], member_starts[own + 1]):
                        row[members[member]] += part

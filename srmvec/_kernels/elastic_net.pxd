cdef double solve_one(
    const double* gram, const double* pull, double ridge, int sweeps, double tol, double* w,
    double* scratch, Py_ssize_t* support, Py_ssize_t k,
) noexcept nogil

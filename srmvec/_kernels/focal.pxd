cdef class Meets:
    cdef readonly Py_ssize_t n_sets, scratch_size

    cdef void multiply(
        self, const double* x, double* out, Py_ssize_t rows, double* scratch
    ) noexcept nogil

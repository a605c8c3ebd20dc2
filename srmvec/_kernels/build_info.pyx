"""What the compiler offered when the kernels were built."""

cdef extern from *:
    """
    #ifdef _OPENMP
    #include <omp.h>
    #define SRMVEC_OPENMP _OPENMP
    #else
    #define SRMVEC_OPENMP 0
    #define omp_get_max_threads() 1
    #endif
    #ifndef SRMVEC_HAS_CLONES
    #define SRMVEC_HAS_CLONES 0
    #endif
    """
    int SRMVEC_OPENMP
    bint SRMVEC_HAS_CLONES
    int omp_get_max_threads()

OPENMP = SRMVEC_OPENMP  # the date of the standard, or 0 in a serial build
AVX2_DISPATCH = SRMVEC_HAS_CLONES


def start_openmp():
    """Make the runtime read its settings now, and return its number of threads."""
    return omp_get_max_threads()

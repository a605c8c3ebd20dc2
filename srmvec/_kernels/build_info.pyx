"""What the compiler offered when the kernels were built."""

cdef extern from *:
    """
    #ifdef _OPENMP
    #define SRMVEC_OPENMP _OPENMP
    #else
    #define SRMVEC_OPENMP 0
    #endif
    #ifndef SRMVEC_HAS_CLONES
    #define SRMVEC_HAS_CLONES 0
    #endif
    """
    int SRMVEC_OPENMP
    bint SRMVEC_HAS_CLONES

OPENMP = SRMVEC_OPENMP  # the date of the standard, or 0 in a serial build
AVX2_DISPATCH = SRMVEC_HAS_CLONES

OPENMP: int
AVX2_DISPATCH: bool

def start_openmp() -> int: ...

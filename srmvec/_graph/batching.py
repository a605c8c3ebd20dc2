"""Divide many objects among threads."""

BATCH = 1 << 12  # objects that one thread handles at a time


def batches(start: int, stop: int) -> list[slice]:
    """Divide a range of objects, in the same way for any number of threads."""
    return [slice(first, min(first + BATCH, stop)) for first in range(start, stop, BATCH)]

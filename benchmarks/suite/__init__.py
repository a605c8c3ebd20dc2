"""The asv benchmarks, and the data and peers that they share with the benchmark commands."""

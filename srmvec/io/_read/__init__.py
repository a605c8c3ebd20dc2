"""Read views from files."""

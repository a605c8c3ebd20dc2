"""Compiled hot loops: arrays in, arrays out, no policy."""

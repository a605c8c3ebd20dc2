"""Evidential clustering of multi-view data."""

"""Save results, and load them again."""

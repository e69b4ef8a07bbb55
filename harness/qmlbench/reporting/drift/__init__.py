"""Whether the numbers moved between runs: comparison, baselines and trends."""

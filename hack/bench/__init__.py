"""The benchmark: an operator and a bare client do the same work, each on a fresh control plane."""

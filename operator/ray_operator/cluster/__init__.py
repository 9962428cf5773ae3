"""The RayCluster reconciler. Only `observe` and `reconciler` do I/O."""

"""Keeps a service up when a head without GCS fault tolerance is evicted or deleted."""

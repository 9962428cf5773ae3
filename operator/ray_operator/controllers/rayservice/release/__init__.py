"""Watches a new version for errors, and rolls it back. Start at `watch`."""

"""Moves traffic with the Gateway API: a Gateway, an HTTPRoute, and a backend Service for each cluster."""

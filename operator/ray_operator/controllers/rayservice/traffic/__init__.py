"""Sends a RayService's requests to its clusters. Start at `way`."""

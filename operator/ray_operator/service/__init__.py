"""The RayService reconciler. Only `observe`, `ray_client`, `ray_calls` and `reconciler` do I/O."""

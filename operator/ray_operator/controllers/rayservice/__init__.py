"""The RayService controller. Start at `decide`.

Only `controller`, `observe`, `scrape`, `serve.poller` and the `monitor` modules do I/O. `jobs` run in Ray.
"""

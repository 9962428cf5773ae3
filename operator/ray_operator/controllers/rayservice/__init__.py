"""The RayService controller. Start at `decide`.

Only `controller`, `observe`, `serve.poller` and `drain.monitor` do I/O.
"""

"""The RayCluster and RayService reconcilers, and the `ray-operator` command.

Each reconciler observes (reads), decides (pure functions that return `steps.Step`s and a status) and
acts (`executor`). The command is the public surface; these modules are internal.
"""

"""Runs as a job in each cluster of an incremental upgrade, under the user's Python.

Serve kills a replica `graceful_shutdown_timeout_s` after it asks it to stop, whatever is in flight. This
lifts that limit to the seconds in its argument, for as long as the cluster's capacity is lowered. An idle
replica still stops at once. It relies on Serve's internals; where they differ, Serve's own limit stays.
"""

from __future__ import annotations

import importlib
import sys
import time
from typing import Any


def be_patient(controller: Any, seconds: float) -> None:
    """Inside Serve's controller: give the replicas that it stops from now on this long."""
    replica_type = sys.modules["ray.serve._private.deployment_state"].DeploymentReplica
    replica_type._usual_stop = getattr(replica_type, "_usual_stop", replica_type.stop)

    def stop(replica: Any, *args: Any, **kwargs: Any) -> Any:
        result = replica._usual_stop(*args, **kwargs)
        is_graceful = replica._shutdown_deadline > time.time()
        if is_graceful and controller._target_capacity not in (None, 100):
            replica._shutdown_deadline = max(replica._shutdown_deadline, time.time() + seconds)
        return result

    # Fail here, and not in the controller's loop, if Serve has changed.
    assert "_shutdown_deadline" in replica_type._usual_stop.__code__.co_names
    assert hasattr(controller, "_target_capacity")
    replica_type.stop = stop


def main(seconds: float) -> None:
    ray = importlib.import_module("ray")
    ray.init(address="auto", log_to_driver=False)
    controller = ray.get_actor("SERVE_CONTROLLER_ACTOR", namespace="serve")
    ray.get(controller.__ray_call__.remote(be_patient, seconds), timeout=60)


if __name__ == "__main__":
    main(float(sys.argv[1]))

"""Where `idleTerminationOptions` may be set, and what they need."""

import msgspec
import pytest

from ray_api.raycluster import RayCluster
from ray_api.rayjob import RayJob
from ray_api.rayservice import RayService
from ray_api.validation import cluster_warnings, validate_cluster, validate_job, validate_service
from tests.support.manifests import cluster_spec, merged, ray_cluster, ray_job, ray_service

FIELD = "idleTerminationOptions"
IDLE = {"enableInTreeAutoscaling": True, FIELD: {"timeoutSeconds": 0}}


def cluster(**changes):
    return msgspec.convert(ray_cluster(**IDLE | changes), RayCluster)


@pytest.mark.parametrize("changes", [{}, {"autoscalerOptions": {"version": "v2"}}])
def test_autoscaler_v2_may_be_asked_for_or_be_rays_default(changes):
    assert validate_cluster(cluster(**changes)) == []


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({FIELD: {"timeoutSeconds": -1}}, "timeoutSeconds: -1"),
        ({FIELD: {"timeoutSeconds": 1, "policy": "Stop"}}, "use Delete or Suspend"),
        ({"enableInTreeAutoscaling": False}, "set enableInTreeAutoscaling"),
        ({"autoscalerOptions": {"version": "v1"}}, "needs autoscaler v2"),
        ({"rayVersion": "2.59.0"}, "needs Ray 2.60.0"),
        ({"rayVersion": None, "autoscalerOptions": {"version": "v2"}}, "rayVersion is not set"),
        ({"labels": {"ray.io/originated-from-crd": "RayService"}}, "RayService's cluster"),
    ],
)
def test_one_mistake_gives_one_problem(changes, words):
    [problem] = validate_cluster(cluster(**changes))
    assert problem.field.startswith(f"spec.{FIELD}") and words in str(problem)


@pytest.mark.parametrize(("fields", "name"), [(IDLE, FIELD), ({"idleSuspend": True}, "idleSuspend")])
def test_the_cluster_of_a_rayjob_or_a_rayservice_may_not_end_itself(fields, name):
    spec = merged(cluster_spec(), fields)
    [of_job] = validate_job(msgspec.convert(ray_job(cluster=spec), RayJob))
    [of_service] = validate_service(msgspec.convert(ray_service(cluster=spec), RayService))
    assert (of_job.field, of_service.field) == (
        f"spec.rayClusterSpec.{name}",
        f"spec.rayClusterConfig.{name}",
    )


def test_a_serve_service_is_warned_about_before_anything_runs():
    assert cluster_warnings(cluster().spec) == []
    [warning] = cluster_warnings(cluster().spec, {"ray.io/enable-serve-service": "true"})
    assert "Ray counts Serve traffic as idle" in warning.message

"""The API server admits every container that the operator adds, where it admits the user's templates."""

import pytest

from ray_operator.resources.pods.build import head_pod, worker_prototype
from ray_operator.resources.pods.redis_cleanup import cleanup_job, fallback_job, pod_of
from tests.support.fields import BACKEND
from tests.support.hardening import CONTAINER, enforce_restricted
from tests.support.kube import ApiError
from tests.support.manifests import group, head, template
from tests.support.waiting import eventually
from tests.unit.raycluster.building import pod_context_of

OF_THE_POD = ("runAsNonRoot", "seccompProfile")
TEMPLATES = (
    template(securityContext=CONTAINER),
    template(
        pod={"securityContext": {key: CONTAINER[key] for key in OF_THE_POD}},
        securityContext={key: value for key, value in CONTAINER.items() if key not in OF_THE_POD},
    ),
)
EVERYTHING = {
    "enableInTreeAutoscaling": True,
    "authOptions": {"mode": "token"},
    "tlsOptions": {"enabled": True},
    "historyServerOptions": {"collectorOptions": {"env": BACKEND}},
    "gcsFaultToleranceOptions": {"redisAddress": "redis", "redisPassword": {"value": "x"}},
}


def test_every_pod_is_admitted_under_restricted(kube):
    def admit(pod):
        spec = {key: value for key, value in pod["spec"].items() if key != "serviceAccountName"}
        kube.create({**pod, "metadata": {"name": "trial"}, "spec": spec}, dry_run=True)
        return [each["name"] for each in (*spec.get("initContainers", ()), *spec["containers"])]

    def refuses_a_plain_head():
        with pytest.raises(ApiError, match="violates PodSecurity"):
            admit(head_pod(pod_context_of(), "head"))
        return True

    enforce_restricted(kube)
    eventually(refuses_a_plain_head)
    for pods in TEMPLATES:
        context = pod_context_of(head=head(template=pods), groups=[group(template=pods)], **EVERYTHING)
        built = (head_pod(context, "head"), worker_prototype(context, context.groups[1]))
        jobs = map(pod_of, (cleanup_job(context), fallback_job(context)))
        assert {name for pod in (*built, *jobs) for name in admit(pod)} == {
            *("ray", "autoscaler", "ray-history-collector", "wait-gcs-ready", "wait-for-tls-ip-san")
        }

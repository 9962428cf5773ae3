"""A resource's labels reach its new Pods, so that a team's cost can be counted."""

import pytest

from ray_operator.resources.pods.fingerprint import fingerprints
from tests.support.manifests import group, template
from tests.support.objects import labels_of
from tests.unit.raycluster.building import built_head, built_worker, pod_context_of

DESCRIBING = {"team": "ml", "example.com/cost-centre": "7", "app.kubernetes.io/part-of": "shop"}


@pytest.mark.parametrize("build", [built_head, built_worker])
def test_a_pod_gets_the_labels_that_describe_its_cluster(build):
    assert labels_of(build(labels=DESCRIBING)) == labels_of(build()) | DESCRIBING


@pytest.mark.parametrize(
    "key",
    [
        "kueue.x-k8s.io/queue-name",
        "kueue.x-k8s.io/priority-class",
        "scheduling.x-k8s.io/pod-group",
        "volcano.sh/queue-name",
        "yunikorn.apache.org/app-id",
        "kai.scheduler/queue",
        "queue",
        "sidecar.istio.io/inject",
        "azure.workload.identity/use",
        "ray.io/originated-from-crd",
        "ray.io/serve",
        "applyset.kubernetes.io/part-of",
        "batch.kubernetes.io/job-name",
        "app.kubernetes.io/managed-by",
        "app.kubernetes.io/name",
    ],
)
def test_a_label_that_a_program_acts_on_stays_on_the_cluster(key):
    assert labels_of(built_worker(labels={key: "x"})) == labels_of(built_worker())


@pytest.mark.parametrize("key", ["app", "k8s-app", "component", "app.kubernetes.io/instance"])
def test_a_label_by_which_another_applications_service_selects_stays_on_the_cluster(key):
    assert labels_of(built_worker(labels={key: "shop"})) == labels_of(built_worker())


def test_a_templates_label_wins():
    groups = [group(template=template(labels={"team": "data"}))]
    assert labels_of(built_worker(labels=DESCRIBING, groups=groups))["team"] == "data"


def test_a_new_label_makes_no_pod_outdated():
    assert fingerprints(pod_context_of(labels=DESCRIBING)) == fingerprints(pod_context_of())

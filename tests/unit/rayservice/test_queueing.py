"""A queueing system such as Kueue holds and releases a RayService through `rayClusterConfig.suspend`."""

import json

import pytest

from ray_api.rayservice import RayService
from ray_operator.plan.effects import of_queue
from ray_operator.state import stored
from tests.support.kube import condition
from tests.support.manifests import cluster_spec, group, head, ray_container, ray_service, template
from tests.support.ray_services import serve_config
from tests.unit.rayservice.model import Model, run, typed

FLAVOR = {"nodeSelector": {"pool": "spot"}}
TOLERATION = {"tolerations": [{"operator": "Exists"}]}


def config(*, suspend, **pod):
    pods = template(pod=pod, ports=[{"name": "serve", "containerPort": 8000}])
    return cluster_spec(head=head(template=pods), suspend=suspend)


def service(spec, **fields):
    model = Model(ray_service(cluster=spec, serveConfigV2=serve_config(), **fields))
    run(model, 12)
    return model


def edit(model, spec, rounds=12):
    model.edit(rayClusterConfig=None)
    model.edit(rayClusterConfig=spec)
    for _ in range(rounds):
        run(model, 1)


def running(model):
    """Return the head's Pod spec of each cluster that is not suspended."""
    specs = (cluster["spec"] for cluster in model.clusters.values())
    return [spec["headGroupSpec"]["template"]["spec"] for spec in specs if not spec.get("suspend")]


def as_the_release_left_it(model, *, config_says, cluster_says):
    [cluster] = model.clusters.values()
    annotations = cluster["metadata"]["annotations"]
    record = json.loads(annotations[stored.CLUSTER_RECORD])
    annotations[stored.CLUSTER_RECORD] = json.dumps(
        {key: record[key] for key in record.keys() - {"suspended"}}
    )
    model.service["metadata"].get("annotations", {}).pop(stored.STATE, None)
    model.spec["rayClusterConfig"]["suspend"], cluster["spec"]["suspend"] = config_says, cluster_says
    model.restart()
    run(model, 4)


@pytest.mark.parametrize("strategy", ["NewCluster", "None"])
@pytest.mark.parametrize("added", [{}, TOLERATION, FLAVOR], ids=["nothing", "toleration", "flavor"])
def test_a_service_is_admitted_evicted_and_admitted_elsewhere(added, strategy):
    model = service(config(suspend=True), upgradeStrategy={"type": strategy})
    assert not running(model)
    assert condition(model.service, "UpToDate")["reason"] == "Suspending"
    created = set(model.clusters)
    for placement in (added, {"nodeSelector": {"pool": "other"}}):
        edit(model, config(suspend=False, **placement), rounds=20)
        [pod] = running(model)
        assert placement.items() <= pod.items()
        assert not model.clusters[model.selected]["spec"].get("suspend")

        edit(model, config(suspend=True))
        assert not running(model)
        assert set(model.clusters) == created
        assert "rayClusterConfig.suspend is true" in condition(model.service, "UpToDate")["message"]


def test_a_cluster_resumes_only_once_it_has_the_tolerations_that_came_with_the_admission():
    model = service(config(suspend=True))
    edit(model, config(suspend=False, **TOLERATION), rounds=0)
    for _ in range(6):
        run(model, 1)
        assert all("tolerations" in pod for pod in running(model))
    assert running(model)


def test_an_admission_with_a_new_image_still_gets_a_new_cluster():
    model = service(config(suspend=False))
    old = model.selected
    edit(model, config(suspend=True))
    spec = config(suspend=False, **FLAVOR)
    ray_container(spec["headGroupSpec"])["image"] = "example.test/ray:new"
    edit(model, spec, rounds=20)
    assert model.selected != old and len(running(model)) == 1


def test_a_cluster_is_not_resumed_elsewhere_while_it_has_pods():
    model = service(config(suspend=False))
    edit(model, config(suspend=True), rounds=0)
    model.reconcile()
    edit(model, config(suspend=False, **FLAVOR), rounds=0)
    for _ in range(4):
        model.reconcile()
    assert not running(model) and len(model.clusters) == 1
    run(model, 4)
    assert [pod["nodeSelector"] for pod in running(model)] == [FLAVOR["nodeSelector"]]


def test_a_cluster_that_kueue_suspended_resumes_even_if_the_eviction_was_never_seen():
    model = service(config(suspend=False), labels={"kueue.x-k8s.io/queue-name": "q"})
    model.clusters[model.selected]["spec"]["suspend"] = True
    run(model, 4)
    assert running(model)


def test_time_in_the_queue_does_not_count_toward_the_initializing_timeout():
    model = service(config(suspend=True), annotations={"ray.io/initializing-timeout": "60s"})
    run(model, 3, seconds=600)
    edit(model, config(suspend=False), rounds=20)
    assert condition(model.service, "Ready")["status"] == "True"


def test_an_eviction_during_an_upgrade_stops_both_clusters():
    model = service(config(suspend=False))
    edit(model, config(suspend=False, **FLAVOR), rounds=2)
    assert len(running(model)) == 2
    edit(model, config(suspend=True, **FLAVOR), rounds=2)
    assert not running(model)
    assert condition(model.service, "UpToDate")["reason"] == "Suspending"


def test_an_upgrade_is_not_given_up_for_an_old_cluster_that_is_suspended():
    def with_new_image(*, suspend):
        spec = config(suspend=suspend)
        ray_container(spec["headGroupSpec"])["image"] = "example.test/ray:new"
        return spec

    model = service(config(suspend=False), annotations={"operator.ray.io/upgrade-timeout": "60s"})
    old = model.selected
    edit(model, with_new_image(suspend=False), rounds=2)
    edit(model, with_new_image(suspend=True), rounds=2)
    edit(model, with_new_image(suspend=False), rounds=0)
    run(model, 1, seconds=600)
    run(model, 20)
    assert model.selected != old and len(running(model)) == 1


def test_an_eviction_is_not_forgotten_when_its_first_writes_are_lost():
    for lost in range(3):
        model = service(config(suspend=False))
        edit(model, config(suspend=True), rounds=0)
        model.reconcile(lost=[lost])
        model.restart()
        run(model, 3)
        assert not running(model)


def test_a_cluster_that_somebody_else_suspended_is_not_resumed():
    model = service(config(suspend=False))
    model.clusters[model.selected]["spec"]["suspend"] = True
    run(model, 4)
    assert not running(model)
    assert "RayCluster's own spec.suspend" in condition(model.service, "UpToDate")["message"]


def test_an_operator_upgrade_stops_no_cluster_until_the_field_itself_is_edited():
    model = service(config(suspend=False))
    as_the_release_left_it(model, config_says=True, cluster_says=False)
    assert running(model)
    assert "rayClusterConfig.suspend" in condition(model.service, "UpToDate")["message"]
    model.edit(rayClusterDeletionDelaySeconds=100)
    run(model, 2)
    assert running(model)
    for suspend in (False, True):
        edit(model, config(suspend=suspend), rounds=2)
    assert not running(model)


def test_a_service_that_was_queued_before_an_operator_upgrade_starts_when_admitted():
    model = service(config(suspend=True))
    as_the_release_left_it(model, config_says=True, cluster_says=True)
    edit(model, config(suspend=False))
    assert running(model)


IN_A_QUEUE = {"kueue.x-k8s.io/queue-name": "team"}


def test_accepted_says_that_an_edit_of_a_queued_service_is_an_outage():
    messages = [
        condition(service(config(suspend=False), labels=labels).service, "Accepted")["message"]
        for labels in (IN_A_QUEUE, {})
    ]
    assert ["is an outage" in each for each in messages] == [True, False]


@pytest.mark.parametrize(
    ("labels", "fields", "outage"),
    [
        (IN_A_QUEUE, {"template": template(image="other")}, True),
        (IN_A_QUEUE, {"replicas": 3}, True),
        (IN_A_QUEUE, {"idleTimeoutSeconds": 5}, False),
        ({}, {"replicas": 3}, False),
    ],
)
def test_plan_says_which_edits_make_kueue_stop_the_service(labels, fields, outage):
    before, after = (
        typed(ray_service(labels=labels, cluster=cluster_spec(groups=[group(**each)])), RayService)
        for each in ({}, fields)
    )
    assert [each.disruptive for each in of_queue(before, after)] == [True] * outage

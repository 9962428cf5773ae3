"""A deletion or a suspension lets the requests in flight end, within a bound."""

import pytest
from msgspec.structs import replace

from controller_runtime.errors import ApiError, TransportError
from ray_operator.controllers.rayservice.forecast import ServiceForecaster
from ray_operator.kube import kinds
from ray_operator.kube.times import timestamp
from ray_operator.reconcile.plan import Delete
from ray_operator.settings import Settings
from ray_operator.state import stored
from tests.support.gateways import strategy
from tests.support.kube import condition
from tests.support.manifests import cluster_spec, ray_service
from tests.support.ray_services import serve_config
from tests.unit.api.test_gated_fields import rocksdb
from tests.unit.rayservice.model import run
from tests.unit.rayservice.test_every_field import serving
from tests.unit.rayservice.test_eviction import LET_GO
from tests.unit.rayservice.test_incremental_steps import Service


class Lingering(Service):
    """Its head has the drain hook, and stays terminating in a suspended cluster."""

    def pods(self, name):
        pods = super().pods(name)
        if pods:
            ends = timestamp(self.now + 600) if self.clusters[name]["spec"].get("suspend") else None
            hook = {stored.LINGERS: stored.EMPTY_RECORD}
            metadata = replace(pods[0].metadata, deletion_timestamp=ends, annotations=hook)
            pods[0] = replace(pods[0], metadata=metadata)
        return pods

    def stay_busy(self, seconds):
        for _ in range(seconds // 10):
            self.now += 10
            self.restart()
            self.reconcile()


def suspend(service):
    service.edit(suspend=True)


def delete(service):
    service.service["metadata"]["deletionTimestamp"] = timestamp(service.now)


either = pytest.mark.parametrize("end", [suspend, delete])


@either
@pytest.mark.parametrize("upgrades", [None, strategy()], ids=["Service", "Gateway"])
def test_nothing_is_deleted_until_the_head_has_finished_its_requests(end, upgrades):
    service = Lingering(upgradeStrategy=upgrades)
    end(service)
    service.stay_busy(60)
    assert (list(service.clusters), service.shares()) == ([service.old], {service.old: 100})
    assert (service.running[service.old].head_label, service.jobs) == ("false", {LET_GO})
    assert service.service["metadata"]["finalizers"]

    service.running[service.old].lose_head()
    service.stay_busy(20)
    assert not service.clusters
    if end is suspend:
        assert not service.services and condition(service.service, "Suspended")["status"] == "True"
    else:
        assert not service.service["metadata"].get("finalizers")


@either
def test_plan_shows_the_deletion_of_a_cluster_that_drains_already(end):
    service = Lingering()
    end(service)
    service.stay_busy(60)
    observed, decision, _ = service.reconciled
    [step] = ServiceForecaster().later_steps(observed, decision, Settings(), from_file=False)
    assert [(type(each), each.target.metadata.name) for each in step.actions] == [(Delete, service.old)]


@either
def test_the_drain_timeout_ends_the_wait(end):
    service = Lingering(annotations={"operator.ray.io/drain-timeout": "45s"})
    end(service)
    service.stay_busy(40)
    assert service.clusters
    service.stay_busy(20)
    assert not service.clusters


def fail_writes(service, field, error):
    """Make each patch that has this field in its spec fail, until the returned function is called."""
    apply = service.apply

    def fail(action):
        if field in getattr(action, "patch", {}).get("spec", {}):
            raise error
        apply(action)

    service.apply = fail
    return lambda: vars(service).pop("apply")


def reconcile_for(service, seconds):
    for _ in range(seconds // 2):
        service.now += 2
        service.reconcile()


@either
def test_a_cluster_that_cannot_be_suspended_is_deleted(end):
    service = Lingering()
    fail_writes(service, "suspend", ApiError(403, "Forbidden", "a policy refuses it"))
    end(service)
    reconcile_for(service, 44)
    assert not service.clusters


@either
def test_a_write_that_fails_for_a_moment_cuts_no_request(end):
    service = Lingering()
    recover = fail_writes(service, "suspend", TransportError("timed out"))
    end(service)
    reconcile_for(service, 6)
    recover()
    reconcile_for(service, 6)
    assert service.clusters[service.old]["spec"]["suspend"]


def test_an_edit_that_was_being_refused_does_not_make_a_deletion_cut_requests():
    service = Lingering()
    fail_writes(service, "headServiceAnnotations", ApiError(422, "Invalid", "a policy refuses it"))
    service.edit(rayClusterConfig={"headServiceAnnotations": {"team": "a"}})
    reconcile_for(service, 2)
    delete(service)
    reconcile_for(service, 4)
    assert service.clusters[service.old]["spec"]["suspend"]


def test_a_suspension_that_is_reverted_midway_ends_with_a_new_cluster():
    service = Lingering()
    suspend(service)
    service.stay_busy(30)
    service.edit(suspend=False)
    service.wait(20)
    [(name, cluster)] = service.clusters.items()
    assert name != service.old and not cluster["spec"].get("suspend")
    assert service.shares() == {name: 100}


def retaining_at_the_last_moment(end):
    model = serving(ray_service(cluster=cluster_spec(**rocksdb()), serveConfigV2=serve_config())["spec"])
    model.annotate("operator.ray.io/drain-timeout", "0s")
    model.edit(rayClusterConfig=rocksdb(storage={"deletionPolicy": "Retain"}))
    end(model)
    return model, model.selected


@either
def test_retain_reaches_the_cluster_even_if_no_request_is_waited_for(end):
    model, name = retaining_at_the_last_moment(end)
    last_seen = None
    for _ in range(5):
        last_seen = model.clusters.get(name) or last_seen
        run(model, 1)
    assert not model.clusters
    assert last_seen["spec"]["gcsFaultToleranceOptions"]["storage"] == {"deletionPolicy": "Retain"}


def test_a_cluster_that_fails_to_release_its_claim_gets_a_minute_for_that():
    model, _ = retaining_at_the_last_moment(delete)
    read = model.read

    def failing(kind, name):
        found = read(kind, name)
        if not (found and kind is kinds.RAY_CLUSTER):
            return found
        report = replace(found.status.conditions[0], status="False", reason="StepFailed")
        return replace(found, status=replace(found.status, conditions=[report]))

    model.read = failing
    run(model, 5, seconds=10)
    assert model.clusters
    run(model, 2, seconds=10)
    assert not model.clusters


def test_a_cluster_that_never_served_is_not_waited_for():
    service = Lingering(upgradeStrategy=None, annotations={"operator.ray.io/promotion": "Manual"})
    service.upgrade((None, None, None))
    service.wait(3)
    delete(service)
    service.reconcile()
    assert list(service.clusters) == [service.old]

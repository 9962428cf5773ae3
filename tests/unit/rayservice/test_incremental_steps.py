"""Incremental upgrades on the model: their steps, rollbacks, and what happens when a cluster fails."""

import pytest

from ray_operator.rayclient.serve import ServeDetails
from ray_operator.reconcile.optional_kinds import OptionalKinds
from tests.support.gateways import backends, shares, strategy
from tests.support.kube import condition
from tests.support.manifests import cluster_spec, group, head, ray_service
from tests.support.ray_services import autoscaled_config, serve_config
from tests.unit.rayservice.model import CRASH_LOOPING, DELAY, EXITED, Model, build_template, run, typed

STEPS = [
    *[(100, 0, 0), (100, 40, 0), (100, 40, 20), (100, 40, 40), (60, 40, 40), (60, 80, 40), (60, 80, 60)],
    *[(60, 80, 80), (20, 80, 80), (20, 100, 80), (20, 100, 100), (0, 100, 100), (100, None, None)],
]
ALONE = STEPS[-1]


def cluster(build):
    pods = head(template=build_template(build))
    return cluster_spec(head=pods, groups=[group(replicas=5)], enableInTreeAutoscaling=True)


class Service(Model):
    """A service of 10 replicas that serves through its Gateway. Each round takes a second."""

    def __init__(self, *, annotations=None, config=None, interval=1, **fields):
        fields = {"upgradeStrategy": strategy(surge=40, step=20, interval=interval)} | fields
        fields |= {"serveConfigV2": config or serve_config("old", replicas=10)}
        super().__init__(
            ray_service(
                cluster=cluster("1"), annotations=annotations, rayClusterDeletionDelaySeconds=DELAY, **fields
            )
        )
        self.seen, self.times = [], {}
        run(self, 12)
        self.old, self.new = self.role("active"), None

    def role(self, role):
        return self.service["status"][f"{role}ServiceStatus"].get("rayClusterName")

    def upgrade(self, until, **spec):
        self.edit(
            **{"rayClusterConfig": cluster("2"), "serveConfigV2": serve_config("new", replicas=10)} | spec
        )
        self.wait(1)
        self.new = self.role("pending")
        return self.until(until)

    def revert(self):
        self.edit(rayClusterConfig=cluster("1"), serveConfigV2=serve_config("old", replicas=10))

    def wait(self, seconds):
        for _ in range(seconds):
            run(self, 1, seconds=1)
            for running in self.running.values():
                running.busy = False
            if (step := shares(self.service)) not in self.seen[-1:]:
                self.seen.append(step)
                self.times[step] = self.now

    def until(self, step):
        """Return the steps since the last call, this one last."""
        for _ in range(300):
            if self.seen[-1:] == [step]:
                seen, self.seen = self.seen, []
                return seen
            self.wait(1)
        pytest.fail(f"{self.seen}: {condition(self.service, 'UpToDate')}")

    def up_to_date(self):
        found = condition(self.service, "UpToDate")
        return f"{found['reason']}: {found['message']}"

    def replicas(self, name):
        return len(self.running[name].serve.replicas())

    def stop(self, name):
        """Make a cluster's Pods fail, and stay down until the returned function is called."""
        running = self.running[name]
        running.lose_head()
        running.progress = lambda: None
        return lambda: vars(running).pop("progress")


def test_a_first_deployment_gets_a_gateway_a_route_and_no_serve_service():
    service = Service()

    [gateway] = service.gateway.gateways.values()
    listener = {"name": "http", "protocol": "HTTP", "port": 80}
    assert gateway["spec"] == {"gatewayClassName": "test", "listeners": [listener]}
    assert service.gateway.route["spec"] == {
        "parentRefs": [{"name": "demo-gateway", "namespace": "ns"}],
        "rules": [
            {
                "matches": [{"path": {"type": "PathPrefix", "value": "/"}}],
                "backendRefs": [{"name": "demo-blue-svc", "namespace": "ns", "port": 8000, "weight": 100}],
                "timeouts": {"request": "0s"},
            }
        ],
    }
    assert sorted(service.services) == ["demo-blue-svc", "demo-head-svc"]
    status = service.service["status"]
    assert (status["numServeEndpoints"], status["activeServiceStatus"]["trafficRoutedPercent"]) == (2, 100)
    assert service.up_to_date().startswith("InEffect")
    assert service.reconcile() == 0


def test_the_steps_are_kuberays_and_no_cluster_has_more_traffic_than_replicas():
    service = Service()
    seen = service.upgrade(STEPS[0])
    while seen[-1] != ALONE:
        service.wait(1)
        seen = [STEPS[0], *service.seen[service.seen[0] == STEPS[0] :]]
        for name, weight in service.gateway.traffic().items():
            assert service.replicas(name) * 10 >= weight
        assert sum(len(each.serve.placement({})) for each in service.running.values()) <= 14
    assert seen == STEPS

    service.wait(DELAY + 10)
    assert list(service.clusters) == [service.new]
    assert backends(service.gateway.route) == {"demo-green-svc": 100}
    assert sorted(service.services) == ["demo-green-svc", "demo-head-svc"]
    assert service.selected_by("demo-head-svc") == service.new
    assert service.running[service.new].serve.target_capacity is None
    assert "replicas" not in service.clusters[service.new]["spec"]["workerGroupSpecs"][0]


def test_each_cluster_keeps_its_own_config_across_restarts_of_the_operator():
    service = Service()
    service.upgrade((100, 40, 40))
    service.restart()
    service.until((20, 80, 80))
    assert [service.running[name].words() for name in (service.old, service.new)] == [["old"], ["new"]]


def test_a_service_with_another_strategy_never_asks_for_the_gateway_kinds(monkeypatch):
    monkeypatch.setattr(OptionalKinds, "unavailable", lambda *_: pytest.fail("it asked"))
    service = Service(upgradeStrategy=None)
    service.edit(rayClusterConfig=cluster("2"))
    service.wait(15)
    assert service.selected == service.role("active") != service.old


def test_traffic_moves_and_capacity_is_cut_only_an_interval_after_the_gateway_has_accepted_the_route():
    service = Service(interval=30)
    service.upgrade((100, 40, 40))
    assert service.times[100, 40, 40] - service.times[100, 40, 20] >= 30

    service.gateway.answers = False
    service.wait(100)
    assert shares(service.service) == (100, 40, 40)
    assert "HTTPRoute demo-httproute is not Accepted with its latest change yet" in service.up_to_date()
    service.gateway.answers, accepted = True, service.now
    service.until((60, 40, 40))
    assert service.now - accepted >= 30


def test_traffic_waits_for_the_replicas_and_status_says_so():
    service = Service()
    service.upgrade((100, 40, 40))
    service.running[service.new].serve.room = 6
    service.until((60, 80, 40))
    service.wait(60)
    assert shares(service.service) == (60, 80, 40)
    assert service.up_to_date().startswith(f"Upgrading: RayCluster {service.new} has 40% of the traffic")
    assert service.reconcile() == 0


def test_the_configs_own_capacity_is_scaled_and_restored():
    config = serve_config("old", replicas=10, target_capacity=50)
    service = Service(config=config)
    service.upgrade((60, 80, 60), serveConfigV2=config)
    assert [service.running[name].serve.target_capacity for name in (service.old, service.new)] == [30, 40]
    service.until(ALONE)
    service.wait(3)
    assert service.running[service.new].serve.target_capacity == 50


@pytest.mark.parametrize("ending", ["upgrade", "rollback"])
def test_an_autoscaled_deployment_keeps_its_replica_count_across_both_clusters(ending):
    config = autoscaled_config(max_replicas=20)
    service = Service(config=config)
    service.running[service.old].serve.autoscale(10)
    service.upgrade((20, 80, 80), serveConfigV2=config)
    if ending == "rollback":
        service.edit(rayClusterConfig=cluster("1"))
    while service.role("pending"):
        service.wait(1)
        for name, weight in service.gateway.traffic().items():
            assert service.replicas(name) * 10 >= weight

    service.wait(DELAY + 10)
    [running] = service.running.values()
    running.serve.autoscale(1)
    assert (len(running.serve.replicas()), service.up_to_date().split(":")[0]) == (1, "InEffect")


def test_a_revert_rolls_back_in_steps():
    service = Service()
    service.upgrade((20, 100, 100))
    service.revert()
    service.wait(1)
    found = condition(service.service, "RollbackInProgress")
    assert (found["status"], found["reason"]) == ("True", "DesiredClusterSpecChanged")

    assert service.until(ALONE) == [
        *[(20, 100, 100), (20, 100, 80), (20, 80, 80), (60, 80, 80), (60, 80, 60), (60, 80, 40)],
        *[(60, 40, 40), (100, 40, 40), (100, 40, 20), (100, 40, 0), (100, 0, 0), ALONE],
    ]
    assert condition(service.service, "RollbackInProgress") == {}
    service.wait(DELAY + 10)
    assert (list(service.clusters), service.replicas(service.old)) == ([service.old], 10)


def test_a_pending_cluster_that_never_became_ready_is_deleted_at_once_on_a_revert():
    service = Service()
    service.upgrade((100, 40, 0), serveConfigV2=serve_config("new", import_path="missing:app"))
    service.wait(10)
    assert service.up_to_date().startswith("ServeConfigFailed")
    service.revert()
    service.wait(4)
    assert list(service.clusters) == [service.old]


def test_going_back_to_the_pending_spec_calls_the_rollback_off():
    service = Service()
    service.upgrade((60, 80, 80))
    service.revert()
    service.until((60, 80, 60))
    service.upgrade((60, 80, 80))
    assert condition(service.service, "RollbackInProgress") == {}
    service.until(ALONE)
    assert service.role("active") == service.new


def test_a_third_spec_rolls_back_first_and_its_config_reaches_neither_cluster():
    service = Service()
    service.upgrade((60, 80, 60))
    service.edit(rayClusterConfig=cluster("3"), serveConfigV2=serve_config("third", replicas=10))
    service.until((100, 40, 0))
    assert [service.running[name].words() for name in (service.old, service.new)] == [["old"], ["new"]]
    service.until(ALONE)
    assert service.running[service.role("active")].words() == ["third"]


def test_the_timeout_rolls_back_and_the_next_edit_gets_the_whole_timeout_again():
    service = Service(annotations={"operator.ray.io/upgrade-timeout": "200s"}, interval=60)
    service.upgrade((100, 40, 40))
    service.until((100, 40, 20))
    assert condition(service.service, "RollbackInProgress")["reason"] == "UpgradeTimedOut"
    assert service.up_to_date().startswith("UpgradeTimedOut")

    service.edit(upgradeStrategy=strategy(surge=40, step=20, interval=1))
    service.until(ALONE)
    assert service.role("active") == service.new


def test_a_failed_new_cluster_loses_its_traffic_at_once_and_its_capacity_soon():
    service = Service()
    service.upgrade((20, 100, 80))
    recover = service.stop(service.new)
    service.wait(1)
    assert service.gateway.traffic() == {service.old: 100}
    assert service.up_to_date().startswith("ClusterFailed")

    service.until((100, 40, 0))
    assert service.replicas(service.old) == 10
    assert [event.reason for event in service.events].count("ClusterFailed") == 1
    recover()
    service.wait(40)
    assert service.gateway.traffic() == {service.old: 100}
    service.until(ALONE)
    assert service.role("active") == service.new


def test_a_moment_without_endpoints_costs_no_capacity():
    service = Service(excludeHeadPodFromServeSvc=True, interval=30)
    service.upgrade((60, 80, 60))
    service.running[service.new].probes = 0
    assert service.until((60, 80, 80)) == [(60, 80, 0), (60, 80, 60), (60, 80, 80)]


def test_a_new_cluster_whose_replicas_are_all_gone_has_failed_although_its_head_is_an_endpoint():
    service = Service()
    service.upgrade((100, 40, 20))
    serve = service.running[service.new].serve
    serve.room, serve.applications["echo"].deployments["Echo"].replicas = 0, []
    service.wait(1)
    assert service.endpoints(service.new)
    assert service.gateway.traffic() == {service.old: 100}
    assert "deployment echo/Echo has no running replica" in service.up_to_date()


def test_a_deployment_that_has_scaled_to_zero_is_no_failure():
    config = autoscaled_config(min_replicas=0)
    service = Service(config=config)
    assert service.upgrade(ALONE, serveConfigV2=config) == STEPS
    assert service.replicas(service.new) == 0


def test_a_new_cluster_that_is_deleted_is_made_again_and_starts_with_no_traffic():
    service = Service()
    service.upgrade((60, 80, 60))
    service.remove_cluster(service.new)
    service.wait(1)
    assert (service.gateway.traffic(), shares(service.service)[0]) == ({service.old: 100}, 100)
    service.until(ALONE)
    assert service.role("active") == service.new


def test_a_dead_new_cluster_does_not_stall_a_rollback():
    service = Service()
    service.upgrade((60, 80, 80))
    service.revert()
    service.stop(service.new)
    service.until(ALONE)
    assert (service.role("active"), service.replicas(service.old)) == (service.old, 10)


def test_when_the_old_cluster_fails_the_new_one_takes_all_traffic_and_replaces_it_in_the_end():
    service = Service(interval=30)
    service.upgrade((100, 40, 20))
    service.stop(service.old)
    assert service.until(ALONE) == [(100, 40, 100), (100, 100, 100), ALONE]
    assert service.role("active") == service.new


@pytest.mark.parametrize("state", [EXITED, CRASH_LOOPING])
def test_a_log_sidecar_that_exits_in_the_old_head_moves_no_traffic(state):
    service = Service(interval=30)
    service.upgrade((100, 40, 20))
    service.running[service.old].sidecar = state
    for _ in range(20):
        service.wait(1)
        assert service.gateway.traffic() == {service.old: 80, service.new: 20}
    assert service.until(ALONE) == STEPS[2:]


def test_an_old_cluster_whose_head_restarts_gets_its_config_capacity_and_traffic_back():
    service = Service(interval=20)
    service.upgrade((60, 80, 40))
    service.running[service.old].lose_head()
    service.wait(8)
    assert service.gateway.traffic() == {service.old: 60, service.new: 40}
    assert (service.running[service.old].words(), service.replicas(service.old)) == (["old"], 6)


def test_losing_the_old_cluster_in_a_rollback_is_reported_and_blocks_nothing():
    service = Service()
    service.upgrade((60, 80, 80))
    service.revert()
    service.wait(1)
    service.remove_cluster(service.old)
    service.wait(2)
    assert service.gateway.traffic() == {service.new: 100}
    assert [event.reason for event in service.events].count("RollbackImpossible") == 1
    service.until(ALONE)
    assert service.running[service.role("active")].words() == ["old"]


def test_an_invalid_edit_pauses_the_steps_but_a_failure_still_moves_the_traffic():
    service = Service()
    service.upgrade((60, 80, 60))
    service.edit(upgradeStrategy=strategy(step=0))
    service.wait(30)
    assert (shares(service.service), condition(service.service, "Ready")["status"]) == ((60, 80, 60), "True")
    service.stop(service.new)
    service.until((100, 80, 0))


def test_a_change_of_strategy_lets_the_upgrade_finish_and_keeps_the_gateway_until_the_user_deletes_it():
    service = Service()
    service.upgrade((60, 80, 60))
    service.edit(upgradeStrategy=None)
    assert service.until((None, None, None))[:-1] == STEPS[6:-1]
    service.wait(DELAY + 10)
    assert (service.selected, service.gateway.traffic()) == (service.new, {service.new: 100})
    assert "InEffect" in service.up_to_date() and "HTTPRoute demo-httproute" in service.up_to_date()

    service.edit(rayClusterConfig=cluster("3"))
    for _ in range(DELAY + 30):
        selected = service.selected
        service.wait(1)
        assert service.gateway.traffic() == {selected: 100}
    assert list(service.clusters) == [service.selected] != [service.new]
    assert sorted(service.services) == ["demo-green-svc", "demo-head-svc", "demo-serve-svc"]
    assert service.gateway.gateways and service.reconcile() == 0

    service.gateway.routes.clear()
    service.gateway.gateways.clear()
    service.wait(3)
    assert (sorted(service.services), service.gateway.routes) == (["demo-head-svc", "demo-serve-svc"], {})
    assert "operator.ray.io/state" not in service.service["metadata"]["annotations"]


def test_a_change_of_strategy_frees_an_upgrade_that_a_broken_gateway_holds_up():
    service = Service()
    service.gateway.answers = False
    service.upgrade((100, 0, 0))
    service.wait(10)
    service.edit(upgradeStrategy=None)
    service.wait(15)
    assert (service.selected, service.replicas(service.new)) == (service.new, 10)


def test_the_serve_service_serves_before_and_after_the_gateway_has_accepted_the_route():
    service = Service(upgradeStrategy=None)
    service.gateway.answers = False
    service.edit(upgradeStrategy=strategy())
    service.wait(10)
    assert service.selected == service.old
    assert service.up_to_date() == (
        "GatewayNotReady: Gateway demo-gateway is not Accepted yet; check the controller of GatewayClass test"
    )
    service.gateway.answers = True
    service.wait(2)
    assert (service.selected, service.gateway.traffic()) == (service.old, {service.old: 100})


@pytest.mark.parametrize("lose", ["status and owners", "state"])
def test_an_upgrade_goes_on_from_its_step_after_a_restore(lose):
    service = Service()
    service.upgrade((60, 80, 60))
    service.wait(1)
    if lose == "state":
        service.annotate("operator.ray.io/state", None)
    else:
        service.restore()
    assert service.until(ALONE) == STEPS[6:]


@pytest.mark.parametrize("upgrade_strategy", [None, {"type": "None"}, strategy()])
def test_a_suspension_deletes_everything_and_sets_the_rollback_condition_false(upgrade_strategy):
    service = Service(upgradeStrategy=upgrade_strategy)
    service.edit(suspend=True)
    reasons = []
    for _ in range(3):
        service.wait(1)
        found = condition(service.service, "RollbackInProgress")
        reasons.append((found["status"], found["reason"]))
    assert reasons == [("False", "SuspendInProgress")] * 2 + [("False", "SuspendComplete")]
    assert not (service.clusters or service.services or service.gateway.gateways or service.gateway.routes)

    service.edit(suspend=False)
    service.wait(12)
    assert service.up_to_date().startswith("InEffect")
    assert condition(service.service, "RollbackInProgress") == {}


@pytest.mark.parametrize("addresses", ["of the Pods", "of another network"])
def test_a_new_cluster_whose_workers_are_gone_loses_its_share_before_ray_notices(addresses):
    service = Service(interval=100)
    service.upgrade((100, 40, 20))
    running, pods, are_the_pods = service.running[service.new], service.pods, addresses == "of the Pods"
    head_ip, worker_ip = (f"{running.address if are_the_pods else '192.0.2'}.{each}" for each in (1, 2))
    report = running.serve.describe({head_ip: "head", worker_ip: "worker"}, {worker_ip: "worker"})
    running.report = lambda: typed(report, ServeDetails)
    service.wait(1)
    assert service.gateway.traffic()[service.new] == 20

    service.pods = lambda name: pods(name)[: 1 if name == service.new else None]
    service.wait(1)
    assert service.gateway.traffic()[service.old] == (100 if are_the_pods else 80)

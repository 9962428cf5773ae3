"""An edit of the Serve config leaves no deployment without a replica: by a surge, or by a new cluster."""

import itertools
import math

import pytest
import yaml

from ray_api.serve_config import convert_serve_config
from ray_operator.controllers.rayservice.serve import updates
from tests.support.kube import condition
from tests.support.manifests import ray_service
from tests.support.ray_services import serve_config
from tests.unit.rayservice.model import Model, each_crash, run
from tests.unit.rayservice.test_incremental_steps import ALONE, Service
from tests.unit.rayservice.test_releases import Busy
from tests.unit.rayservice.test_scaling import cluster, record_of

OLD_RAY, NEW_RAY = (2, 52), (2, 61)
UPDATES = "operator.ray.io/serve-updates"


def config(word="hello", app=None, **entry):
    deployment = {"name": "Echo", "user_config": {"word": word}, **entry}
    return serve_config(app={"deployments": [deployment], **(app or {})})


NEW_CODE = config("new", {"args": {"model": "b"}})
RESTARTS = {
    "args": NEW_CODE,
    "import_path": config("new", {"import_path": "other:app"}),
    "runtime_env": config("new", {"runtime_env": {"working_dir": "https://example.com/b.zip"}}),
    "actor": config("new", ray_actor_options={"num_cpus": 2}),
    "block": config("new", autoscaling_config={"max_replicas": 2}),
}


class Edited(Model):
    """A service that serves from its first cluster. `rays` are attributes of that cluster's Serve."""

    def __init__(self, version, *, annotations=None, spec=None, first=None, **rays):
        super().__init__(
            ray_service(
                cluster=cluster("1"), serveConfigV2=first or config(), annotations=annotations, **spec or {}
            )
        )
        run(self, 2)
        [(self.first, running)] = self.running.items()
        self.serve = running.serve
        self.serve.version = version
        run(self, 10)
        vars(self.serve).update(rays)
        self.before = self.serve.replicas()

    def to(self, text, rounds=16):
        self.edit(serveConfigV2=text)
        run(self, rounds)

    @property
    def verdict(self):
        return "{reason}: {message}".format(**condition(self.service, "UpToDate"))

    @property
    def outcome(self):
        """Whether the first cluster still has the traffic, what is answered, and how many gaps there were."""
        return self.selected == self.first, self.running[self.selected].words(), self.serve.gaps


@pytest.mark.parametrize("version", [OLD_RAY, NEW_RAY])
@pytest.mark.parametrize("edit", RESTARTS)
def test_an_edit_that_restarts_replicas_surges_where_ray_can_and_otherwise_gets_a_new_cluster(edit, version):
    service = Edited(version)
    service.to(RESTARTS[edit])
    assert service.outcome == (version == NEW_RAY, ["new"], 0)


@pytest.mark.parametrize("version", [OLD_RAY, NEW_RAY])
def test_an_edit_that_restarts_nothing_is_sent_as_it_is_whatever_the_annotation(version):
    service, text = Edited(version, annotations={UPDATES: "NewCluster"}), config("new", num_replicas=2)
    service.to(text, 4)
    assert service.serve.running() == yaml.safe_load(text)["applications"]
    assert service.serve.replicas()[:1] == service.before


def test_a_constructor_that_raises_stops_no_replica():
    service = Edited(NEW_RAY, constructor_error="no weights", constructor_tries=1)
    service.to(NEW_CODE)
    assert service.verdict.startswith("ServeConfigFailed")
    assert (service.outcome, service.serve.replicas()) == ((True, ["hello"], 0), service.before)


def test_the_names_that_a_surge_added_stay_through_later_edits():
    def unnamed(model, **more):
        other = {
            "name": "other",
            "route_prefix": "/o",
            "import_path": "o:app",
            "args": {"model": model},
            **more,
        }
        return yaml.safe_dump({"applications": [*yaml.safe_load(config())["applications"], other]})

    service = Edited(NEW_RAY, first=unnamed("a"))
    service.to(unnamed("b"), 5)
    service.to(unnamed("b", route_prefix="/p"), 5)
    assert service.serve.running()[1]["route_prefix"] == "/p"
    assert service.serve.running()[1]["deployments"] == [{"name": "Main", "max_surge_percent": 20}]
    assert (service.serve.gaps, service.serve.replicas()) == (0, service.before)


def test_a_renamed_application_gets_a_new_cluster():
    service = Edited(NEW_RAY)
    service.to(config("new", {"name": "renamed"}))
    assert (service.outcome, service.serve.replicas()) == ((False, ["new"], 0), service.before)


def test_a_deployment_that_the_new_code_lacks_gets_a_new_cluster():
    service = Edited(NEW_RAY, not_in_code={"Echo"})
    service.to(config("new", {"args": {"model": "b"}}, name="Renamed"), 5)
    assert "the new code has no deployment echo/Echo" in service.verdict
    run(service, 12)
    assert (service.outcome, service.serve.replicas()) == ((False, ["new"], 0), service.before)


@pytest.mark.long
@pytest.mark.parametrize("in_place", [False, True])
def test_a_crash_at_any_point_of_a_surge_without_room_changes_nothing(in_place):
    for crash in itertools.islice(each_crash(more_than=4), 13):
        service = Edited(NEW_RAY, room=1, annotations={UPDATES: "InPlace"} if in_place else None)
        service.edit(serveConfigV2=NEW_CODE)
        run(service, 18, crash=crash)
        assert service.outcome == (in_place, ["new"], int(in_place)), crash.after


@pytest.mark.parametrize(("replicas", "in_place"), [(1, False), (2, True)])
def test_a_surge_of_zero_is_kept_and_needs_a_second_replica(replicas, in_place):
    service = Edited(NEW_RAY, first=config(num_replicas=replicas))
    service.to(config("new", {"args": {"model": "b"}}, num_replicas=replicas, max_surge_percent=0))
    assert service.outcome[:2] == (in_place, ["new"])


@pytest.mark.parametrize(
    ("version", "options", "outcome"),
    [
        (OLD_RAY, {"annotations": {UPDATES: "InPlace"}}, (True, ["new"], 1)),
        (OLD_RAY, {"spec": {"upgradeStrategy": {"type": "None"}}}, (True, ["new"], 1)),
        (NEW_RAY, {"annotations": {UPDATES: "InPlace"}}, (True, ["new"], 0)),
        (NEW_RAY, {"annotations": {UPDATES: "NewCluster"}}, (False, ["new"], 0)),
    ],
)
def test_the_user_can_choose(version, options, outcome):
    service = Edited(version, **options)
    service.to(NEW_CODE)
    assert service.outcome == outcome


def test_an_unknown_choice_is_refused():
    service = Edited(NEW_RAY)
    service.annotate(UPDATES, "Rolling")
    run(service, 1)
    assert "use InPlace or NewCluster" in service.verdict


@pytest.mark.parametrize("revert", [True, False])
def test_a_revert_or_the_annotation_ends_the_upgrade(revert):
    service = Edited(OLD_RAY)
    service.to(NEW_CODE, 3)
    assert len(service.clusters) == 2
    assert f"{UPDATES} to InPlace" in service.verdict
    if revert:
        service.edit(serveConfigV2=config())
    else:
        service.annotate(UPDATES, "InPlace")
    run(service, 6)
    assert list(service.clusters) == [service.first]
    assert service.outcome[1] == ["hello" if revert else "new"]


def test_a_service_that_is_down_is_reported_and_mended_in_place():
    service = Edited(OLD_RAY, room=0)
    service.serve.applications["echo"].deployments["Echo"].replicas = []
    run(service, 2)
    assert service.verdict.startswith("NoReplicas")
    assert "deployment echo/Echo has no running replica" in service.verdict
    assert [each.reason for each in service.events if each.warning] == ["NoReplicas"]
    service.to(NEW_CODE, 3)
    service.serve.room = math.inf
    run(service, 4)
    assert (list(service.clusters), service.outcome[1]) == ([service.first], ["new"])
    assert not service.verdict.startswith("NoReplicas")


def test_an_application_that_is_added_is_no_outage_while_it_starts():
    service = Edited(OLD_RAY, room=1)
    data = yaml.safe_load(config())
    data["applications"].append({"name": "other", "route_prefix": "/o", "import_path": "o:app"})
    service.to(yaml.safe_dump(data), 5)
    assert (service.verdict.partition(":")[0], len(service.clusters)) == ("Deploying", 1)


def test_plan_says_what_room_a_surge_needs():
    service = Edited(NEW_RAY, first=config(num_replicas=6))
    details, text = service.running[service.first].report(), config("new", {"args": {"a": 1}}, num_replicas=6)
    service.to(text, 1)
    how, disruptive = updates.describe(convert_serve_config(text), record_of(service, service.first), details)
    assert (how.endswith("needs room for 2 more of echo/Echo"), disruptive) == (True, False)


def test_new_code_that_answers_500_is_rolled_back_by_a_surge_too():
    service = Busy(config=config("old"))
    service.edit(serveConfigV2=config("bad", {"args": {"model": "b"}}))
    service.wait_for(lambda: service.words() == ["bad"])
    service.wait_for(lambda: "the last good config is kept" in service.up_to_date())
    assert (service.words(), list(service.clusters)) == (["old"], [service.old])
    assert service.running[service.old].serve.gaps == 0


def test_an_edit_during_an_incremental_upgrade_leaves_no_gap_on_an_older_ray():
    service = Service()
    service.upgrade((100, 40, 20))
    serve = service.running[service.new].serve
    serve.version = OLD_RAY
    service.edit(serveConfigV2=serve_config("newer", replicas=10, import_path="other:app"))
    for _ in range(20):
        service.wait(1)
        assert not (serve.gaps and service.new in service.gateway.traffic())
    service.until(ALONE)
    assert service.running[service.role("active")].words() == ["newer"]

"""What the operator's tests assume of Ray. Both the stand-in and real Ray must pass `check_contract`."""

import requests
from prometheus_client.parser import text_string_to_metric_families

from tests.support.ray_stand_in import JOBS_PATH, SERVE_PATH
from tests.support.waiting import eventually

_DEPLOYMENT = {"name": "Echo", "ray_actor_options": {"num_cpus": 0}, "user_config": {"word": "hello"}}
APP = {"name": "echo", "import_path": "echo:app", "deployments": [_DEPLOYMENT]}
_TIMEOUT = 120
ROOM = 2


class Head:
    """Speaks to the head of a cluster with token auth. `send(port, method, path, **options)` reaches it."""

    def __init__(self, send, token):
        self.send = send
        self.token = token
        self.headers = {"X-Ray-Authorization": f"Bearer {token}"}

    def dashboard(self, method, path, **options):
        return self.send(8265, method, path, headers=self.headers, **options)

    def put(self, *applications, **options):
        return self.dashboard("PUT", SERVE_PATH, json={"applications": applications, **options})

    def get(self):
        return self.dashboard("GET", SERVE_PATH, params={"api_type": "declarative"}).json()

    def app(self):
        return self.get()["applications"]["echo"]

    def wait_for(self, status):
        eventually(lambda: self.app()["status"], status, timeout=_TIMEOUT)

    def replicas(self):
        return [replica["replica_id"] for replica in self.app()["deployments"]["Echo"]["replicas"]]

    def health(self):
        try:
            reply = self.send(8000, "GET", "/-/healthz")
        except requests.ConnectionError:
            return None
        return reply.status_code, reply.text

    def series(self, name):
        families = text_string_to_metric_families(
            self.send(8080, "GET", "/metrics", headers=self.headers).text
        )
        return [sample.value for family in families for sample in family.samples if sample.name == name]


def check_contract(head, *, address, pod_name):
    """`head` is that of a new cluster with no worker, on which the module `echo` can be imported."""
    _refuses_strangers(head)
    _starts_empty(head)
    _refuses_bad_configs(head)
    _deploys(head, address, pod_name)
    _keeps_its_first_options_and_its_replicas(head)
    _keeps_serving_when_a_build_fails(head)
    _runs_a_job_once(head)
    _drops_what_is_not_listed(head)


def check_replica_counts(head):
    """`head` is that of a new cluster with no worker, and with room for `ROOM` replicas of one CPU."""

    def put(capacity=None, **bounds):
        options = {"ray_actor_options": {"num_cpus": 1}}
        options |= {"autoscaling_config": {"min_replicas": 1, "max_replicas": 8} | bounds} if bounds else {}
        assert head.put(APP | {"deployments": [_DEPLOYMENT | options]}, target_capacity=capacity).ok

    def expect(status, target, placed):
        """Return the IDs of the running replicas."""

        def reached():
            app = head.app()
            deployment = app["deployments"]["Echo"]
            found = sorted((each["state"], "node_ip" in each) for each in deployment["replicas"])
            wanted = [("RUNNING", True)] * placed + [("STARTING", False)] * (target - placed)
            assert (app["status"], deployment["target_num_replicas"], found) == (status, target, wanted)
            return {each["replica_id"] for each in deployment["replicas"] if "node_ip" in each}

        return eventually(reached, timeout=_TIMEOUT)

    # The capacity scales the bounds, rounding half up. While it rises, `initial_replicas` is the lower one.
    put(10, initial_replicas=3)
    first = expect("RUNNING", 1, 1)
    put(50, initial_replicas=3)
    both = expect("RUNNING", 2, 2)
    assert first < both
    assert head.get()["target_capacity"] == 50
    # Replicas with no room keep the application deploying, until `max_replicas` rules them out.
    put(min_replicas=4)
    assert expect("DEPLOYING", 4, ROOM) == both
    put(min_replicas=2, max_replicas=2)
    assert expect("RUNNING", 2, 2) == both
    # Lower bounds leave the count as it is, but a changed config goes back to `initial_replicas`.
    put(min_replicas=1)
    assert expect("RUNNING", 2, 2) == both
    assert head.app()["deployments"]["Echo"]["deployment_config"]["autoscaling_config"]["min_replicas"] == 1
    put(initial_replicas=1)
    assert expect("RUNNING", 1, 1) < both
    # Removing the whole block restarts the replicas.
    put()
    assert not expect("RUNNING", 1, 1) & both


def _refuses_strangers(head):
    assert head.send(8265, "GET", SERVE_PATH).status_code == 401
    assert head.send(8265, "GET", SERVE_PATH, headers={"X-Ray-Authorization": "Bearer no"}).status_code == 403


def _starts_empty(head):
    assert head.get() == {"controller_info": {}, "proxies": {}, "applications": {}, "target_capacity": None}
    assert head.dashboard("GET", SERVE_PATH, params={"api_type": "other"}).status_code == 400
    assert head.health() is None


def _refuses_bad_configs(head):
    cases = {
        "applications.0.import_path": [{"name": "echo"}],
        "applications.0.deployments.0.num_replicas": [
            APP | {"deployments": [{"name": "Echo", "num_replicas": -1}]}
        ],
        "applications": [APP, APP],
    }
    for place, applications in cases.items():
        reply = head.put(*applications)
        assert reply.status_code == 400
        assert f"for ServeDeploySchema\n{place}" in reply.text
        assert "input_value=" in reply.text
    assert head.get()["applications"] == {}


def _deploys(head, address, pod_name):
    reply = head.put(APP | {"unknown": 1})
    assert (reply.status_code, reply.text) == (200, "")
    head.wait_for("RUNNING")
    eventually(head.health, (200, "success"), timeout=_TIMEOUT)
    assert head.send(8000, "GET", "/-/routes").json() == {"/": "echo"}

    described = head.get()
    [proxy] = described["proxies"].values()
    assert (proxy["status"], proxy["node_ip"], proxy["node_instance_id"]) == ("HEALTHY", address, pod_name)
    assert (described["proxy_location"], described["http_options"]["port"]) == ("EveryNode", 8000)
    app = described["applications"]["echo"]
    assert (app["source"], app["route_prefix"], app["deployed_app_config"]) == ("declarative", "/", APP)
    assert type(app["deployed_app_config"]["deployments"][0]["ray_actor_options"]["num_cpus"]) is float
    assert app["deployments"]["Echo"]["status"] == "HEALTHY"
    assert [(r["state"], r["node_ip"]) for r in app["deployments"]["Echo"]["replicas"]] == [
        ("RUNNING", address)
    ]
    eventually(lambda: head.series("ray_serve_replica_processing_queries"), [0], timeout=_TIMEOUT)
    assert not any(head.series("ray_serve_num_ongoing_http_requests"))


def _keeps_its_first_options_and_its_replicas(head):
    replicas, deployed_at = head.replicas(), head.app()["last_deployed_time_s"]
    assert head.put(APP, http_options={"port": 8001}, proxy_location="HeadOnly").status_code == 200
    head.wait_for("RUNNING")
    assert (head.get()["proxy_location"], head.get()["http_options"]["port"]) == ("EveryNode", 8000)
    assert head.replicas() == replicas
    assert head.app()["last_deployed_time_s"] > deployed_at


def _keeps_serving_when_a_build_fails(head):
    replicas = head.replicas()
    assert head.put(APP | {"import_path": "missing:app"}).status_code == 200
    assert head.app()["deployed_app_config"]["import_path"] == "missing:app"
    head.wait_for("DEPLOY_FAILED")
    assert "No module named 'missing'" in head.app()["message"]
    assert head.app()["deployments"] == {}, "replicas that run on are not listed"
    assert head.health() == (200, "success")
    assert head.put(APP).status_code == 200
    head.wait_for("RUNNING")
    assert head.replicas() == replicas


def _runs_a_job_once(head):
    job = {"submission_id": "once", "entrypoint": "true"}
    assert head.dashboard("GET", JOBS_PATH + "once").status_code == 404
    assert head.dashboard("POST", JOBS_PATH, json=job).json()["submission_id"] == "once"
    again = head.dashboard("POST", JOBS_PATH, json=job)
    assert (again.status_code, "already exists" in again.text) == (500, True)
    eventually(
        lambda: head.dashboard("GET", JOBS_PATH + "once").json()["status"], "SUCCEEDED", timeout=_TIMEOUT
    )


def _drops_what_is_not_listed(head):
    assert head.put().status_code == 200
    eventually(lambda: head.get()["applications"], {}, timeout=_TIMEOUT)
    assert head.health() == (200, "success")

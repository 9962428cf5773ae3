"""Which failures the client retries itself, and how it treats the server."""

import pytest

from controller_runtime.errors import ApiError, TransportError
from tests.support.toys import TOY, toy
from tests.support.waiting import eventually


@pytest.fixture
def get(kube, run_toys):
    kube.create(toy("a"))
    runtime = run_toys()
    return lambda name="a": runtime.call(runtime.manager.api.get(TOY, kube.namespace, name))


@pytest.mark.parametrize("status", [429, 503])
def test_a_request_is_sent_again_no_sooner_than_retry_after_asks(proxy, get, status):
    proxy.when("get", times=1).refuse(status, retry_after=1)
    assert get().metadata.name == "a"
    first, second = proxy.calls("get")
    assert second.received - first.received >= 1


def test_retry_after_is_followed_ten_times_at_most(proxy, get):
    proxy.when("get").refuse(429, retry_after=0)
    with pytest.raises(ApiError):
        get()
    assert len(proxy.calls("get")) == 11


@pytest.mark.parametrize(("status", "retry_after"), [(429, None), (500, None), (403, 0)])
def test_other_failures_are_left_to_the_queue(proxy, get, status, retry_after):
    proxy.when("get").refuse(status, retry_after=retry_after, message="go away")
    with pytest.raises(ApiError, match="go away") as raised:
        get()
    assert (raised.value.status, len(proxy.calls("get"))) == (status, 1)


@pytest.mark.parametrize(("first", "unknown"), [(504, True), (429, False)])
def test_a_refusal_does_not_hide_an_earlier_attempt_that_may_have_been_applied(proxy, get, first, unknown):
    proxy.when("get", times=1).refuse(first, retry_after=0)
    proxy.when("get").refuse(403)
    with pytest.raises(ApiError) as raised:
        get()
    assert (raised.value.status, raised.value.outcome_unknown) == (403, unknown)


def test_a_refused_watch_is_opened_again_no_sooner_than_retry_after_asks(proxy, run_toys):
    proxy.when("watch", "pods", times=1).refuse(429, retry_after=2)
    run_toys()
    second = eventually(lambda: proxy.calls("watch", "pods")[1])
    assert second.received - proxy.calls("watch", "pods")[0].received >= 2


def test_a_401_reloads_the_credentials_once(proxy, get):
    proxy.when("get").refuse(401)
    with pytest.raises(ApiError):
        get()
    assert len(proxy.calls("get")) == 2


@pytest.mark.parametrize("verb", ["list", "watch"])
def test_a_rotated_token_is_picked_up_after_a_401(kube, plane, proxy, run_toys, admin_token, verb):
    def rotate(call):
        proxy.set_token(admin_token)
        call.headers["Authorization"] = "Bearer revoked"

    def has_old_token(call):
        return admin_token not in call.headers["Authorization"]

    proxy.set_token(plane.operator_token)
    proxy.when(verb, where=has_old_token).before(rotate)
    proxy.when(where=has_old_token).before(
        lambda call: call.headers.update(Authorization=f"Bearer {admin_token}")
    )
    runtime = run_toys()
    kube.create(toy("a"))
    eventually(lambda: runtime.cached(TOY))
    eventually(lambda: proxy.calls(verb)[0].status, 401)


def test_a_request_without_an_answer_ends_at_its_deadline(proxy, run_toys):
    runtime = run_toys()
    proxy.when(where=lambda call: call.path == "/version").hold()
    with pytest.raises(TransportError, match="GET /version: no answer in time"):
        runtime.call(runtime.manager.api.transport.request("GET", "/version", timeout=0.1))


def test_a_reply_that_is_not_json_is_a_failed_request(run_toys):
    runtime = run_toys()
    with pytest.raises(TransportError, match="not JSON"):
        runtime.call(runtime.manager.api.transport.request("GET", "/livez"))


def test_a_name_cannot_lead_to_another_path(kube, run_toys, plane):
    kube.create(toy("a"))
    runtime = run_toys(kubeconfig=plane.kubeconfig)
    assert runtime.call(runtime.manager.api.get(TOY, kube.namespace, "a?watch=false")) is None


def test_requests_never_queue_behind_watches(kube, proxy, run_toys):
    runtime = run_toys(namespaces=[kube.namespace, *(f"absent-{n}" for n in range(51))])
    eventually(lambda: len(proxy.open_watches()), 104)
    assert runtime.call(runtime.manager.api.get(TOY, kube.namespace, "a")) is None


def test_the_rate_limit_spares_the_lease(proxy, run_toys):
    run_toys(wait=False, lease_name="toys", qps=0.001, burst=1)
    eventually(lambda: proxy.calls("update", "leases"))
    assert len(proxy.calls("list")) == 1


def test_discovery_tells_which_resources_are_served(run_toys):
    runtime = run_toys()
    assert "leases" in runtime.call(runtime.manager.api.served("coordination.k8s.io/v1"))
    assert runtime.call(runtime.manager.api.served("absent.example.com/v1")) == set()

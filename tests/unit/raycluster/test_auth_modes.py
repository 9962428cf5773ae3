"""Which mode and token each container gets, by the spec, the image and the operator's settings."""

import asyncio
import os
import subprocess
import sys
import types

import msgspec
import pytest

from ray_api.validation import validate_cluster
from ray_operator.kube.kinds import POD
from ray_operator.rayclient.dashboard import Dashboard
from ray_operator.rayclient.errors import RayError
from ray_operator.resources.pods import auth
from ray_operator.resources.pods.build import head_pod, worker_prototype
from ray_operator.resources.pods.context import PodContext
from ray_operator.settings import PodDefaults, Settings
from tests.support.manifests import group, head, template
from tests.support.objects import container_of, env_of
from tests.unit.raycluster.building import cluster_of, created, decision_for

OLD, NEW, MINE = "rayproject/ray:2.60.0", "rayproject/ray:2.61.0-py312-gpu", "example.com/team/ray:3.1.0"
GENERATED = {"secretKeyRef": {"name": "demo", "key": "auth_token"}}
OPEN_METRICS = {"RAY_AUTH_SKIP_METRICS": "1"}
OFFERED = {"RAY_AUTH_TOKEN": {"secretKeyRef": GENERATED["secretKeyRef"] | {"optional": True}}, **OPEN_METRICS}
BY_DEFAULT = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": GENERATED, **OPEN_METRICS}
DISABLED = {"RAY_AUTH_MODE": "disabled"}
ENV_FROM = {"envFrom": [{"secretRef": {"name": "mine"}}]}


def context(image, *, settings=None, on_head=None, **spec):
    pods = {"head": head(template=template(image=image, **on_head or {})), "groups": [group()]}
    cluster = cluster_of(**{"rayVersion": None, "enableInTreeAutoscaling": True, **pods, **spec})
    assert not validate_cluster(cluster)
    return PodContext.of(cluster, settings or Settings())


def given_to_each_container(pod_context):
    the_head = head_pod(pod_context, "head")
    worker = worker_prototype(pod_context, pod_context.spec.worker_group_specs[0])
    every = (
        env_of(the_head),
        env_of(the_head, "autoscaler"),
        env_of(worker),
        env_of(worker, "wait-gcs-ready"),
    )
    return [{name: value for name, value in env.items() if name.startswith("RAY_AUTH")} for env in every]


def variables(**values):
    return [{"name": name, "value": value} for name, value in values.items()]


@pytest.mark.parametrize(
    ("pod_context", "expected"),
    [
        (context(NEW), BY_DEFAULT),
        (context(NEW, rayVersion="2.46.0"), BY_DEFAULT),
        (context(OLD, rayVersion="2.61.0"), {}),
        (context(MINE, rayVersion="2.61.0"), BY_DEFAULT),
        (context(MINE, rayVersion="2.60.0"), {}),
        (context(MINE), OFFERED),
        (context("rayproject/ray:latest", rayVersion="nightly"), OFFERED),
        (context(MINE, on_head={"args": ["ray start --head --block"]}), {}),
        (
            context(NEW, authOptions={"mode": "token"}),
            {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": GENERATED},
        ),
        (context(NEW, authOptions={"mode": "disabled"}), DISABLED),
        (context("rayproject/ray:2.41.0", authOptions={"mode": "disabled"}), DISABLED),
        (context(NEW, settings=Settings(default_auth_mode="disabled")), DISABLED),
        (context(OLD, settings=Settings(default_auth_mode="token")), BY_DEFAULT),
        (context("rayproject/ray:2.46.0", settings=Settings(default_auth_mode="token")), {}),
        (
            context(NEW, settings=Settings(default_auth_mode="token"), authOptions={"mode": "disabled"}),
            DISABLED,
        ),
        (context(NEW, on_head={"env": variables(RAY_AUTH_MODE="disabled")}), DISABLED),
        (context(NEW, settings=Settings(pod_defaults=PodDefaults(env=variables(**DISABLED)))), DISABLED),
        (context(NEW, on_head={"env": variables(RAY_AUTH_TOKEN="mine")}), {"RAY_AUTH_TOKEN": "mine"}),
        (
            context(
                NEW,
                settings=Settings(default_auth_mode="disabled"),
                on_head={"env": variables(RAY_AUTH_MODE="token")},
            ),
            OFFERED | {"RAY_AUTH_MODE": "token"},
        ),
    ],
    ids=lambda each: "",
)
def test_every_container_gets_the_same_mode_and_token(pod_context, expected):
    assert given_to_each_container(pod_context) == [expected] * 4


def test_a_mode_or_a_token_from_env_from_is_not_overridden():
    pod_context = context(NEW, on_head=ENV_FROM)
    as_file = {"RAY_AUTH_TOKEN_PATH": "/var/run/secrets/ray.io/auth/auth_token", **OPEN_METRICS}
    assert given_to_each_container(pod_context) == [as_file, as_file, OFFERED, OFFERED]
    the_head = head_pod(pod_context, "head")
    assert container_of(the_head, "autoscaler")["envFrom"] == ENV_FROM["envFrom"]
    assert "demo" in [
        each["secret"]["secretName"] for each in the_head["spec"]["volumes"] if "secret" in each
    ]


@pytest.mark.parametrize(
    ("version", "mode", "sees"),
    [
        ("2.58.0", "", "t"),
        ("2.59.0", "", ""),
        ("2.60.1", "", ""),
        ("2.60.1", "token", "t"),
        ("2.61.0", "", "t"),
    ],
)
def test_an_offered_token_is_hidden_from_a_head_that_would_lock_its_workers_out(
    tmp_path, version, mode, sees
):
    (tmp_path / f"ray-{version}.dist-info").mkdir()
    (tmp_path / f"ray-{version}.dist-info" / "METADATA").write_text(f"Name: ray\nVersion: {version}\n")
    path = f"{os.path.dirname(sys.executable)}:/usr/bin:/bin"  # noqa: PTH120
    env = {"PATH": path, "PYTHONPATH": str(tmp_path), "RAY_AUTH_TOKEN": "t", "RAY_AUTH_MODE": mode}
    script = auth.before_head_starts(context(MINE)) + 'printf %s "$RAY_AUTH_TOKEN"'
    assert subprocess.check_output(["bash", "-c", script], env=env, text=True) == sees


@pytest.mark.parametrize(
    ("pod_context", "expects", "sent"),
    [
        (context(NEW), "generated", ["generated", "generated"]),
        (context(NEW, on_head=ENV_FROM), "generated", ["generated", "generated"]),
        (context(NEW, on_head=ENV_FROM), "", ["generated", "", ""]),
        (context(NEW, on_head={"env": variables(RAY_AUTH_TOKEN="mine")}), "mine", ["mine", "mine"]),
        (context(NEW, authOptions={"mode": "disabled"}), "", ["", ""]),
    ],
    ids=["default", "as-a-file", "disabled-by-envFrom", "the-users", "disabled"],
)
async def test_the_operator_sends_the_token_of_the_running_head_whatever_the_spec_says(
    pod_context, expects, sent
):
    status = {"phase": "Running", "podIP": "127.0.0.1", "conditions": [{"type": "Ready", "status": "True"}]}
    pod = POD.decode(msgspec.json.encode(head_pod(pod_context, "head") | {"status": status}))
    secret = types.SimpleNamespace(data={"auth_token": b"generated"})
    client = types.SimpleNamespace(get=lambda *_: asyncio.sleep(0, secret))
    edited, dashboard, tokens = context(OLD).cluster, Dashboard(), []

    async def call(endpoint):
        tokens.append(endpoint.token)
        if endpoint.token != expects:
            raise RayError("refused", 401)

    for _ in range(2):
        await dashboard.ask(client, edited, pod, call)
    assert tokens == sent


def test_a_token_that_is_in_place_is_not_polled():
    cluster = cluster_of(head=head(template=template(image=NEW)), groups=[])
    first = decision_for(cluster)
    assert created(first, "Secret") and first.plan.requeue_after == 30
    assert decision_for(cluster, created(first, "Pod")).plan.requeue_after is None

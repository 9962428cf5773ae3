"""What TLS, the collector and the rocksdb backend add to Pods, and which of their edits outdate one."""

import dataclasses
import os
import subprocess
import sys
from pathlib import Path

import pytest
from msgspec.structs import replace

from ray_api.annotations import REDIS_CLEANUP_FINALIZER
from ray_operator.command import gates
from ray_operator.resources.pods.build import head_pod
from ray_operator.resources.pods.context import PodContext
from ray_operator.resources.pods.fingerprint import fingerprints
from ray_operator.settings import PodDefaults, Settings
from tests.support import cert_manager
from tests.support.manifests import head, merged, template
from tests.support.objects import container_of, env_of
from tests.unit.api.test_gated_fields import TLS, collector, rocksdb
from tests.unit.raycluster.building import (
    built_head,
    built_worker,
    cluster_of,
    created,
    decision_for,
    pod_context_of,
)

COLLECTOR = "ray-history-collector"
GATES_ON = Settings(gates=frozenset(gates.HONOURED))


def with_tls(pod):
    containers = (*pod["spec"]["initContainers"], *pod["spec"]["containers"])
    return [
        each["name"] for each in containers if {"name": "RAY_USE_TLS", "value": "1"} in each.get("env", ())
    ]


def test_only_the_containers_that_speak_to_ray_get_tls():
    own = {"initContainers": [{"name": "own"}], "containers": [{"name": "ray"}, {"name": "sidecar"}]}
    fields = TLS | collector() | {"enableInTreeAutoscaling": True}
    pod = built_head(head=head(template=template(pod=own)), **fields)
    assert with_tls(pod) == ["ray", "autoscaler"]
    assert [each["name"] for each in pod["spec"]["initContainers"]] == ["wait-for-tls-ip-san", "own"]
    assert with_tls(built_worker(**fields)) == ["wait-gcs-ready", "ray"]


def test_an_operator_wide_variable_cannot_turn_tls_off():
    settings = Settings(pod_defaults=PodDefaults(env=({"name": "RAY_USE_TLS", "value": "0"},)))
    env = container_of(head_pod(PodContext.of(cluster_of(**TLS), settings), "head"))["env"]
    assert [each["value"] for each in env if each["name"] == "RAY_USE_TLS"] == ["1"]


@pytest.mark.parametrize(("address", "similar"), [("10.0.0.1", "10.0.0.11"), ("fd00:0::1", "fd00::1:0")])
def test_the_init_container_ends_once_the_certificate_lists_its_address(tmp_path, address, similar):
    path = tmp_path / "tls.crt"

    def listing(*addresses):
        return cert_manager.issue({"ipAddresses": addresses, "duration": "1h", "usages": ()})["tls.crt"]

    wait = built_head(**TLS)["spec"]["initContainers"][0]
    command = [*wait["command"], wait["args"][0].replace("/etc/ray/tls/tls.crt", str(path))]
    environment = {"POD_IP": address, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}"}
    path.write_bytes(listing(similar) + listing(address))  # Only the first of a chain counts.
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as process:
        try:
            assert b"Waiting" in process.stdout.readline()
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.3)
            path.write_bytes(listing(similar, address) + listing(similar))
            assert process.wait(60) == 0
        finally:
            process.kill()


def test_the_collector_shares_the_users_log_volume_and_follows_the_dashboards_port():
    logs = {"name": "log-volume", "mountPath": "/tmp/ray/", "subPath": "ray"}
    given = head(template=template(volumeMounts=[logs]), rayStartParams={"dashboard-port": "9000"})
    origin = {"ray.io/originated-from-crd": "RayJob", "ray.io/originated-from-cr-name": "train"}
    pod = built_head(head=given, labels=origin, authOptions={"mode": "token"}, **collector())
    assert container_of(pod, COLLECTOR)["volumeMounts"] == [logs]
    assert "ray-logs" not in [each["name"] for each in pod["spec"]["volumes"]]
    expected = {
        "RAY_DASHBOARD_ADDRESS": "http://localhost:9000",
        "OWNER_KIND": "RayJob",
        "OWNER_NAME": "train",
        "RAY_AUTH_MODE": "token",
    }
    assert expected.items() <= env_of(pod, COLLECTOR).items()


def other_collector(**options):
    return merged(collector(), {"historyServerOptions": {"collectorOptions": options}})


@pytest.mark.parametrize(
    ("before", "after", "outdated"),
    [
        ({}, {"tlsOptions": {"enabled": False}}, ""),
        ({}, {"networkPolicy": {}}, ""),
        ({}, TLS, "headgroup small"),
        ({}, collector(), "headgroup small"),
        (collector(), other_collector(image="new"), "headgroup small"),
        (collector(), other_collector(resources={}), "headgroup small"),
        (collector(), other_collector(securityContext={"runAsUser": 1}), "headgroup small"),
        ({"gcsFaultToleranceOptions": {}}, rocksdb(), "headgroup"),
        (
            {"gcsFaultToleranceOptions": {}},
            {"gcsFaultToleranceOptions": {"activePassiveHeadOptions": {"enabled": False}}},
            "",
        ),
        ({}, {"idleSuspend": False, "idleTerminationOptions": {"timeoutSeconds": 1}}, ""),
        (rocksdb(), rocksdb(storage={"size": "9Gi", "deletionPolicy": "Retain"}), ""),
        (rocksdb(), rocksdb(storage={"subPath": "a"}), "headgroup"),
        (rocksdb(), rocksdb(storage={"claimName": "a"}), "headgroup"),
    ],
)
def test_only_an_edit_that_changes_a_pod_outdates_it(before, after, outdated):
    old, new = (fingerprints(pod_context_of(**fields)) for fields in (before, after))
    assert [group for group in old if old[group] != new[group]] == outdated.split()
    assert (old["small"].join != new["small"].join) == (after is TLS)


def test_the_collector_takes_its_security_context_and_without_an_image_the_operators():
    cluster = cluster_of(**other_collector(image=None, securityContext={"runAsNonRoot": True}))
    pods = created(
        decision_for(cluster, settings=dataclasses.replace(GATES_ON, collector_image="mirror/c:1")), "Pod"
    )
    assert len(pods) == 2
    for found in (container_of(pod, COLLECTOR) for pod in pods):
        assert (found["image"], found["securityContext"]) == ("mirror/c:1", {"runAsNonRoot": True})


def deleted(**fields):
    cluster = cluster_of(**fields)
    metadata = replace(
        cluster.metadata, deletion_timestamp="1970-01-01T00:00:01Z", finalizers=(REDIS_CLEANUP_FINALIZER,)
    )
    return decision_for(replace(cluster, metadata=metadata), settings=GATES_ON)


def test_under_rocksdb_a_leftover_redis_finalizer_is_removed_with_no_job():
    decision = deleted(**rocksdb())
    assert decision.finalizers[REDIS_CLEANUP_FINALIZER] is False and not decision.plan.steps


def test_the_redis_clean_up_needs_no_certificate():
    [job] = created(deleted(gcsFaultToleranceOptions={"redisAddress": "redis"}, **TLS), "Job")
    assert "tls" not in str(job).lower()

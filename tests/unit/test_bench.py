"""The benchmark's arithmetic, and what makes its comparison fair."""

import json

import psutil
import pytest

from hack.bench import report, sample, traffic
from hack.bench.__main__ import parse
from hack.bench.clusters import Scale
from hack.bench.report import Row
from hack.bench.subject import Subject, expand
from hack.process import ToolError


def series(verb, resource, count, *, subresource="", code=200):
    labels = f'code="{code}",group="",resource="{resource}",subresource="{subresource}",verb="{verb}"'
    return f"apiserver_request_total{{{labels}}} {count}\n"


def test_every_write_counts_even_when_refused_and_events_count_apart():
    metrics = (
        series("POST", "pods", "2e+03")
        + series("PUT", "rayclusters", 3, subresource="status", code=409)
        + series("DELETECOLLECTION", "pods", 1)
        + series("POST", "events", 7)
    )
    assert traffic.count(metrics) == traffic.Traffic(writes=2004, events=7)


def test_reads_renewals_and_the_writes_of_nodes_do_not_count():
    metrics = (
        series("LIST", "pods", 5)
        + series("PUT", "leases", 5)
        + series("PATCH", "pods", 5, subresource="status")
        + series("POST", "ipaddresses", 5)
        + series("PATCH", "pods", 1)
    )
    assert traffic.count(metrics) == traffic.Traffic(writes=1, events=0)


def stored(name, spec, **labels):
    metadata = {"name": name, "uid": "own", "resourceVersion": "7", "managedFields": [{}], "labels": labels}
    metadata["ownerReferences"] = [{"name": sample.NAME, "uid": "1234"}]
    return {"metadata": metadata, "spec": spec, "status": {"phase": "Running"}}


@pytest.fixture
def made():
    mounts = [{"name": "shared-mem"}, {"name": "kube-api-access-x7k2p"}]
    spec = {"volumes": mounts, "containers": [{"args": [f"{sample.NAME}-head-svc"], "volumeMounts": mounts}]}
    pods = [
        stored(f"{sample.NAME}-{each}", spec, **{"ray.io/node-type": each}) for each in ("head", "worker")
    ]
    service = stored(f"{sample.NAME}-head-svc", {"clusterIP": "10.96.0.9", "clusterIPs": ["10.96.0.9"]})
    secret = stored(sample.NAME, {}) | {"data": {"auth_token": "eA=="}}
    return sample.Sample.of({"metadata": {"uid": "1234"}, "status": {}}, pods, service, [secret])


def test_the_bare_client_sends_the_operators_pod_without_what_the_server_added(made):
    mounts = [{"name": "shared-mem"}]
    assert json.loads(sample.fill(made.worker, name="other", uid="5678", number=2)) == {
        "metadata": {
            "name": "other-pod-2",
            "labels": {"ray.io/node-type": "worker"},
            "ownerReferences": [{"name": "other", "uid": "5678"}],
        },
        "spec": {
            "volumes": mounts,
            "containers": [{"args": ["other-head-svc"], "volumeMounts": mounts}],
            "initContainers": [],
        },
    }


def test_the_bare_client_sends_the_operators_secret(made):
    [secret] = (json.loads(sample.fill(each, name="other", uid="5678")) for each in made.secrets)
    assert (secret["metadata"]["name"], secret["data"]) == ("other", {"auth_token": "eA=="})


def test_the_bare_clients_service_gets_an_address_of_its_own(made):
    service = json.loads(sample.fill(made.service, name="other", uid="5678"))
    assert (service["metadata"]["name"], service["spec"]) == ("other-head-svc", {})


@pytest.mark.parametrize(
    ("row", "baseline", "value", "cells"),
    [
        (Row("", "", "s", times=1.4), 10, 14, ["10 s", "14 s", "1.40x", "at most 1.4x", "yes"]),
        (Row("", "", "s", times=1.4), 10, 14.2, ["10 s", "14 s", "1.42x", "at most 1.4x", "**no**"]),
        (Row("", "", "s", times=1.4), None, 14, ["", "14 s", "", "at most 1.4x", ""]),
        (Row("", "", "MiB", most=55), 28, 56, ["28 MiB", "56 MiB", "2.00x", "at most 55 MiB", "**no**"]),
        (Row("", "", "MiB", most=0), 0.1, -0.2, ["0 MiB", "0 MiB", "", "0", "yes"]),
        (Row("", "", most=0), None, 1, ["", "1", "", "0", "**no**"]),
    ],
)
def test_a_row_is_judged_by_its_own_target(row, baseline, value, cells):
    assert row.cells(baseline, value)[1:] == cells


def test_the_table_shows_medians_of_the_rows_that_were_measured():
    bare, operator = (report.medians([{"restart": n} for n in runs]) for runs in ((1, 9, 0.5), (2, 1, 30)))
    rows = report.cluster_rows(Scale(clusters=500, idle_seconds=1))
    assert report.table(rows, ("Bare", "Operator"), bare, operator).splitlines()[2:] == [
        "| Restart to acting on a new cluster, at 3,000 Pods | 1.00 s | 2.00 s | 2.00x | at most 2.5x | yes |"
    ]


def test_each_address_in_a_command_is_another_port_on_loopback(tmp_path):
    _, config, *addresses = expand(["run", "--config={kubeconfig}", "{address}", "{address}"], tmp_path)
    assert config == f"--config={tmp_path}"
    assert len(set(addresses)) == 2
    assert all(address.startswith("127.0.0.1:") for address in addresses)


def test_a_subject_that_cannot_be_run_is_named_and_leaves_no_process(tmp_path):
    before = set(psutil.Process().children())
    with pytest.raises(ToolError, match=r"cannot run .*absent"):
        Subject([str(tmp_path / "absent")], tmp_path / "kubeconfig", tmp_path / "log")
    assert set(psutil.Process().children()) <= before


def test_parts_can_be_chosen_singly_and_in_groups():
    assert parse(["--parts=table,hung"]).parts == {
        "latency",
        "fleet",
        "neighbour",
        "restart",
        "hung",
    }


@pytest.mark.parametrize("flag", ["--parts=fast", "--clusters=0", "--operator=", "--crds=/nonexistent"])
def test_a_wrong_option_is_named_before_anything_starts(flag, capsys):
    with pytest.raises(SystemExit):
        parse([flag])
    assert flag.partition("=")[0] in capsys.readouterr().err.splitlines()[-1]

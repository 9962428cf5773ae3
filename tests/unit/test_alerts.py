"""The alert rules under `promtool test rules`, their runbooks, and the two ways to install them."""

import json
import re

import pytest
import yaml

from hack.kubectl import Kubectl
from hack.paths import REPO
from hack.process import run
from hack.tools import program
from ray_operator.reconcile.reasons import IN_PROGRESS
from tests.support.argo_cd import argo_cd_health
from tests.support.helm import render
from tests.support.prometheus import dashboard, rule_groups, rules

RUNBOOKS = (REPO / "docs" / "alerts.md").read_text()
LEADER = 'leader_election_master_status{{name="ray-operator-leader",pod="{}"}}'
RUNNING = {'ray_operator_controller_enabled{controller="raycluster"}': "1x200"}


def series(kind, type_, reason, pod="a"):
    labels = f'kind="{kind}",namespace="shop",name="demo",type="{type_}",reason="{reason}",pod="{pod}"'
    return f"ray_operator_condition{{{labels}}}"


# Each case has one sample a minute, and the alerts that must fire at some minutes. No other may.
CASES = {
    "healthy": (
        {
            LEADER.format("a"): "1x200",
            LEADER.format("b"): "0x200",
            series("RayCluster", "Ready", "AllPodsReady"): "1x200",
            series("RayService", "UpToDate", "InEffect"): "1x200",
            series("RayJob", "Complete", "Succeeded"): "1x200",
        },
        {100: None},
    ),
    "suspended or queued": (
        {
            series("RayCluster", "Ready", "Suspended"): "0x200",
            series("RayService", "Ready", "SuspendComplete"): "0x200",
            series("RayService", "UpToDate", "Suspending"): "0x200",
        },
        {100: None},
    ),
    "evicted by Kueue, and slow to start once admitted": (
        {
            series("RayService", "Ready", "ZeroServeEndpoints"): "0x200",
            series("RayService", "UpToDate", "Suspending"): "0x99 stale",
        },
        {99: None, 103: "RayServiceDown"},
    ),
    "only standbys": ({LEADER.format("a"): "0x200"}, {4: None, 6: "RayOperatorDown"}),
    "no operator": (dict.fromkeys(RUNNING, "1 stale"), {4: None, 7: "RayOperatorDown"}),
    "a crash": (
        {
            'controller_runtime_reconcile_panics_total{controller="rayjob"}': "0x4 1x200",
            'controller_runtime_reconcile_timeouts_total{controller="rayjob"}': "0x200",
            'controller_runtime_reconcile_panics_total{controller="other"}': "0+1x200",
            'controller_runtime_reconcile_timeouts_total{controller="other"}': "0x200",
        },
        {4: None, 6: "RayOperatorReconcilesCrash", 30: None},
    ),
    "no endpoint": (
        {series("RayService", "Ready", "ZeroServeEndpoints"): "0x200"},
        {1: None, 3: "RayServiceDown"},
    ),
    "an endpoint, and no replica behind it": (
        {series("RayService", "UpToDate", "NoReplicas"): "0x200"},
        {1: None, 3: "RayServiceHasNoReplicas", 150: "RayServiceHasNoReplicas"},
    ),
    "no endpoint, and an invalid edit": (
        {
            series("RayService", "Ready", "NonZeroServeEndpoints"): "1x9 stale",
            series("RayService", "Ready", "ValidationFailed"): "_x10 0x200",
        },
        {11: None, 13: "RayServiceDown", 150: "RayServiceDown"},
    ),
    "invalid, and never served": ({series("RayService", "Ready", "ValidationFailed"): "0x200"}, {13: None}),
    "unready, across a change of leader and of reason": (
        {
            series("RayCluster", "Ready", "HeadNotReady"): "0x9 stale",
            series("RayCluster", "Ready", "WorkersNotReady", pod="b"): "_x10 0x200",
        },
        {14: None, 16: "RayClusterNotReady"},
    ),
    "invalid": (
        {
            series("RayCluster", "Accepted", "InvalidSpec"): "0x200",
            series("RayCluster", "Ready", "InvalidSpec"): "0x200",
            series("RayCluster", "UpToDate", "NotAccepted"): "0x200",
        },
        {4: None, 6: "RaySpecNotAccepted", 100: "RaySpecNotAccepted"},
    ),
    "a bad config, then fixed": (
        {series("RayService", "UpToDate", "ServeConfigFailed"): "0x50 stale"},
        {4: None, 6: "RayEditFailed", 45: "RayEditFailed", 52: None},
    ),
    "a stalled upgrade": (
        {series("RayService", "UpToDate", "Upgrading"): "0x200"},
        {29: None, 31: "RayEditStalled"},
    ),
    "a rollback, then an edit": (
        {
            series("RayService", "UpToDate", "ReleaseRolledBack"): "0x50 stale",
            'ray_operator_release_rolled_back{name="demo",errors="20",requests="21"}': "1x50 stale",
        },
        {1: "RayReleaseRolledBack", 45: "RayReleaseRolledBack", 52: None},
    ),
    "outdated Pods": (
        {series("RayCluster", "UpToDate", "OutdatedPods"): "0x200"},
        {59: None, 61: "RayEditNotApplied"},
    ),
    "an edited queue": (
        {series("RayCluster", "UpToDate", "QueueChanged"): "0x200"},
        {59: None, 61: "RayEditNotApplied"},
    ),
    "a failed job that is created anew, and fails again": (
        {
            series("RayJob", "Failed", "AppFailed"): "1x99 stale _x4 1x100",
            series("RayJob", "UpToDate", "Initializing"): "_x101 0 0 stale",
        },
        {99: None, 106: "RayJobFailed", 160: "RayJobFailed", 185: None},
    ),
    "a job whose dashboard is silent for a while": (
        {series("RayJob", "UpToDate", "RayUnreachable"): "0x50 stale"},
        {4: None, 6: "RayJobUnreachable", 52: None},
    ),
    "a failed job that is kept": (
        {series("RayJob", "Failed", "AppFailed"): "_x5 1x200"},
        {4: None, 6: "RayJobFailed", 60: "RayJobFailed", 70: None, 150: None},
    ),
}


@pytest.mark.long
def test_each_alert_fires_when_it_should_and_no_other_does(tmp_path):
    def check(minute, alert):
        expected = [{"labels": f'{{alertname="{alert}"}}', "value": 1}] if alert else []
        expression = 'count by (alertname) (ALERTS{alertstate="firing"})'
        return {"expr": expression, "eval_time": f"{minute}m", "exp_samples": expected}

    tests = [
        {
            "name": name,
            "interval": "1m",
            "input_series": [{"series": key, "values": values} for key, values in (RUNNING | given).items()],
            "promql_expr_test": [check(*each) for each in expected.items()],
        }
        for name, (given, expected) in CASES.items()
    ]
    (tmp_path / "rules.json").write_text(json.dumps({"groups": rule_groups()}))
    (tmp_path / "tests.json").write_text(json.dumps({"rule_files": ["rules.json"], "tests": tests}))
    assert "SUCCESS" in run(program("promtool"), "test", "rules", tmp_path / "tests.json")
    assert {alert for _, expected in CASES.values() for alert in expected.values()} == {None, *rules()}


def test_each_alert_links_to_its_runbook():
    assert re.findall(r"(?m)^### (\w+)$", RUNBOOKS) == list(rules())
    for name, rule in rules().items():
        assert rule["annotations"]["runbook_url"] == f"docs/alerts.md#{name.lower()}"


def test_the_rules_agree_with_the_operator_on_what_is_progress():
    def reasons(alert):
        return set(re.search(r'reason[=!]~"(.*?)"', rules()[alert]["expr"])[1].split("|"))

    assert reasons("RayEditStalled") | {"Suspending"} == IN_PROGRESS
    with_their_own = reasons("RayEditNotApplied") | {"NoReplicas", "NotAccepted", "ReleaseRolledBack"}
    assert reasons("RayEditFailed") == IN_PROGRESS | with_their_own


@pytest.mark.long
def test_the_chart_and_the_overlay_offer_the_same_monitoring():
    on = {"enabled": True}
    chart = render({"metrics": dict.fromkeys(("serviceMonitor", "prometheusRule", "grafanaDashboard"), on)})
    overlay = yaml.load_all(Kubectl()("kustomize", str(REPO / "config" / "monitoring")), yaml.CSafeLoader)
    for objects in (chart, overlay):
        found = {each["kind"]: each for each in objects}
        monitor, service = found["ServiceMonitor"]["spec"], found["Service"]
        [endpoint] = monitor["endpoints"]
        assert monitor["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
        assert (endpoint["port"], endpoint["honorLabels"]) == (service["spec"]["ports"][0]["name"], True)
        assert found["PrometheusRule"]["spec"]["groups"] == rule_groups()
        assert found["ConfigMap"]["metadata"]["labels"]["grafana_dashboard"] == "1"
        assert json.loads(found["ConfigMap"]["data"]["ray-operator.json"]) == dashboard()


def test_the_chart_links_to_the_runbooks_where_they_are_published():
    values = {"metrics": {"prometheusRule": {"enabled": True, "runbookUrl": "https://wiki.example/ray"}}}
    [rule] = [each for each in render(values) if each["apiVersion"].startswith("monitoring")]
    link = rule["spec"]["groups"][0]["rules"][0]["annotations"]["runbook_url"]
    assert link == "https://wiki.example/ray#rayoperatordown"


@pytest.mark.parametrize(("kind", "health"), [("RayService", "Suspended"), ("RayCluster", "Progressing")])
def test_argo_cd_shows_a_service_that_waits_in_a_queue_as_suspended(kind, health, tmp_path):
    conditions = [{"type": "UpToDate", "status": "False", "reason": "Suspending"}]
    conditions.append({"type": "Reconciling", "status": "True", "reason": "Suspending"})
    resource = {
        "apiVersion": "ray.io/v1",
        "kind": kind,
        "metadata": {"name": "demo", "generation": 1},
        "spec": {"rayClusterConfig": {"suspend": True}} if kind == "RayService" else {},
        "status": {"observedGeneration": 1, "conditions": conditions},
    }
    assert f"STATUS: {health}" in argo_cd_health(resource, tmp_path)

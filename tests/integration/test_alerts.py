"""What the person on call is shown of five failures: alerts, the dashboard, events, logs and Argo CD."""

import json
import re

import pytest

from tests.support import situations
from tests.support.argo_cd import argo_cd_health
from tests.support.manifests import cluster_spec, group, ray_cluster, ray_cron_job, ray_job, ray_service
from tests.support.prometheus import Prometheus, dashboard
from tests.support.ray_clusters import Cluster
from tests.support.ray_services import RayService, serve_config
from tests.support.ray_stand_in import RayStandIn
from tests.support.waiting import eventually

ALERTS = {
    ("RayClusterNotReady", "bad-image", None),
    ("RayEditFailed", "bad-import-path", "ServeConfigFailed"),
    ("RayEditFailed", "over-quota", "StepFailed"),
    ("RayEditStalled", "stalled-upgrade", None),
    ("RayJobFailed", "failed-job", "AppFailed"),
    ("RaySpecNotAccepted", "invalid", "InvalidSpec"),
    ("RaySpecNotAccepted", "gate-is-off", "Unsupported"),
}
HEALTH = {
    ("RayCluster", "bad-image"): ("Degraded", "no-such-tag"),
    ("RayCluster", "healthy-cluster"): ("Healthy", ""),
    ("RayCluster", "paused"): ("Suspended", ""),
    ("RayService", "bad-import-path"): ("Degraded", "missing_module"),
    ("RayService", "stalled-upgrade"): ("Progressing", "Insufficient memory"),
    ("RayService", "healthy"): ("Healthy", ""),
    ("RayJob", "failed-job"): ("Degraded", "exit code 3"),
    ("RayJob", "healthy-job"): ("Healthy", ""),
    ("RayCronJob", "gate-is-off"): ("Degraded", "--feature-gates"),
}


@pytest.mark.long
def test_five_failures_show_wherever_one_looks(kube, node, make_operator, tmp_path):
    """It is one test, so that they are set up once."""
    operator = make_operator("--enable-metrics")
    with RayStandIn(kube, node) as ray, Prometheus(tmp_path, operator.start()) as prometheus:
        alone = cluster_spec(groups=[])
        kube.create(ray_cluster("invalid", groups=[group(minReplicas=3, maxReplicas=1)]))
        kube.create(ray_cluster("paused", suspend=True))
        kube.create(ray_cron_job("gate-is-off"))
        kube.create(ray_job("healthy-job", entrypoint="exit 0", submissionMode="HTTPMode", cluster=alone))
        kube.create(ray_service("healthy", serveConfigV2=serve_config(), cluster=alone))
        Cluster(kube, node, "healthy-cluster").start(groups=[])
        found = situations.all_at_once(kube, node, ray)
        RayService(kube, "healthy").wait_until_settled()
        eventually(lambda: kube.get("RayJob", "healthy-job")["status"]["jobDeploymentStatus"], "Complete")

        eventually(lambda: ALERTS - prometheus.firing(), set(), timeout=60)
        eventually(
            lambda: [name for _, name, _ in prometheus.firing() if re.match("healthy|paused", name)], []
        )
        each_query_of_the_dashboard_has_data(prometheus)
        for situation in found.values():
            an_event_and_the_log_name_the_cause(kube, operator, situation)
        kubectl_get_shows_what_is_wrong(kube)
        for (kind, name), (health, saying) in HEALTH.items():
            printed = argo_cd_health(kube.get(kind, name), tmp_path)
            assert f"STATUS: {health}" in printed, (name, printed)
            assert saying in printed


def each_query_of_the_dashboard_has_data(prometheus):
    queries = [target["expr"] for panel in dashboard()["panels"] for target in panel["targets"]]
    assert len(queries) > 10
    for query in queries:
        eventually(lambda query=query: prometheus.query(query.replace("$namespace", ".+")))


def an_event_and_the_log_name_the_cause(kube, operator, situation):
    def warnings():
        own = [each["message"] for each in kube.events(situation.name) if each["type"] == "Warning"]
        return [note for note in own if situation.cause in note]

    notes = eventually(warnings)
    own = [json.dumps(each) for each in operator.log_records() if each.get("name") == situation.name]
    lines = [line for line in own if situation.cause in line]
    assert lines
    if situation.cause != "exceeded quota":  # A write that is refused is retried, and reported each time.
        assert (len(notes), len(lines)) == (1, 1), (notes, lines)
    assert situations.PASSWORD not in operator.log() + json.dumps(kube.events())


def kubectl_get_shows_what_is_wrong(kube):
    assert kube.kubectl("get", "raycluster", "invalid", "-o", "wide").split()[-5:] == [
        *("False", "InvalidSpec"),
        *("False", "NotAccepted"),
        "InvalidSpec",
    ]
    heading, row = kube.kubectl("get", "rayservice", "bad-import-path").splitlines()
    assert (heading.split()[-2:], row.split()[-2:]) == (["READY", "UP-TO-DATE"], ["True", "False"])

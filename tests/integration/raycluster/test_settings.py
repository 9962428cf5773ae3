"""The operator's config file and environment, and what it does when nothing has changed."""

import pytest
import yaml

from tests.support.manifests import group, head, template
from tests.support.objects import annotations_of, container_of, env_of, labels_of, name_of
from tests.support.ray_clusters import RECREATE, ROLLING
from tests.support.waiting import eventually

RECONCILES = "controller_runtime_reconcile_total"


def configure(operator, folder, **settings):
    config = {
        "apiVersion": "config.ray.io/v1alpha1",
        "kind": "Configuration",
        "watchNamespace": operator.namespace,
        "metricsAddr": f"127.0.0.1:{operator.metrics_port}",
        "probeAddr": f"127.0.0.1:{operator.probe_port}",
        "enableLeaderElection": False,
    }
    (folder / "config.yaml").write_text(yaml.safe_dump(config | settings))
    operator.flags.append(f"--config={folder / 'config.yaml'}")


def test_the_config_files_defaults_reach_new_pods_never_override_and_restart_nothing(own_site, tmp_path):
    own_site.operator.start()
    running = own_site.cluster("running").start(upgradeStrategy=RECREATE)
    before = running.names()
    configure(
        own_site.operator,
        tmp_path,
        headSidecarContainers=[{"name": "head-logs", "image": "a"}],
        workerSidecarContainers=[{"name": "worker-logs", "image": "a"}],
        defaultContainerEnvs=[{"name": "A", "value": "default"}, {"name": "B", "value": "default"}],
        defaultPodLabels={"a": "default", "b": "default", "ray.io/group": "default"},
        defaultPodAnnotations={"a": "default", "b": "default"},
    )
    own_site.operator.restart()
    mine = template(labels={"a": "mine"}, annotations={"a": "mine"}, env=[{"name": "A", "value": "mine"}])
    cluster = own_site.cluster("new").start(head=head(template=mine), groups=[group(template=mine)])
    [worker] = cluster.pods("small")
    for pod, sidecar in ((cluster.head(), "head-logs"), (worker, "worker-logs")):
        assert [each["name"] for each in pod["spec"]["containers"]] == ["ray", sidecar]
        for found in (labels_of(pod), annotations_of(pod)):
            assert (found["a"], found["b"]) == ("mine", "default")
        assert (env_of(pod)["A"], env_of(pod)["B"]) == ("mine", "default")
    assert env_of(worker, "wait-gcs-ready")["B"] == "default"
    assert running.reconcile_again().settled().names() == before


def test_kuberays_environment_variables_are_honoured(own_site, own_cluster):
    own_site.operator.env |= {
        "CLUSTER_DOMAIN": "example.internal",
        "ENABLE_INIT_CONTAINER_INJECTION": "false",
        "ENABLE_PROBES_INJECTION": "FALSE",
        "ENABLE_RAY_HEAD_CLUSTER_IP_SERVICE": "true",
        "ENABLE_RANDOM_POD_DELETE": "true",
        "ENABLE_LOGIN_SHELL": "True",
        "ENABLE_DETERMINISTIC_HEAD_POD_NAME": "true",
    }
    own_site.operator.start()
    cluster = own_cluster.start(enableInTreeAutoscaling=True, groups=[group(replicas=2)])
    [worker] = cluster.edit_group(replicas=1).settled().pods("small")
    assert env_of(worker)["FQ_RAY_IP"].endswith(".svc.example.internal")
    assert "initContainers" not in worker["spec"]
    assert not container_of(worker).keys() & {"startupProbe", "livenessProbe", "readinessProbe"}
    assert container_of(worker)["command"] == ["/bin/bash", "-cl", "--"]
    assert cluster.service()["spec"]["clusterIP"] != "None"
    assert name_of(cluster.head()) == "demo-head"
    assert "kuberay_cluster_info{" not in own_site.operator.metrics_text()


@pytest.mark.long
@pytest.mark.crds("ours", "kuberay")
def test_nothing_is_written_while_idle_or_after_a_restart(own_site, proxy):
    operator = own_site.operator
    operator.env["RAYCLUSTER_DEFAULT_REQUEUE_SECONDS_ENV"] = "1"
    operator.start()
    service = {
        "metadata": {"labels": {"a": "1"}},
        "spec": {
            "ports": [{"port": 1}],
            "sessionAffinity": "ClientIP",
            "sessionAffinityConfig": {"clientIP": {}},
        },
    }
    own_site.cluster("everything").create(
        annotations=ROLLING | {"ray.io/enable-serve-service": "true", "kubernetes.io/ingress.class": "nginx"},
        head=head(
            serviceType="LoadBalancer",
            enableIngress=True,
            ingressOptions={"tls": [{"hosts": []}]},
            headService=service,
        ),
        groups=[group(numOfHosts=2)],
        enableInTreeAutoscaling=True,
        authOptions={"mode": "token"},
        gcsFaultToleranceOptions={"redisAddress": "redis"},
    ).settled()
    own_site.cluster("suspended").create(suspend=True).reaches("RayClusterSuspended", "True")
    own_site.cluster("invalid").create(groups=[group(numOfHosts=0)]).reaches("Accepted", "False")
    own_site.cluster("doubtful").start(head=head(template=template(args=["ray start --head"])))
    own_site.cluster("outdated").start().set_image("example.com/new").reaches("UpToDate", "False")

    def writes_in_a_round():
        reconciles, writes = operator.metric(RECONCILES), operator.writes()
        eventually(lambda: operator.metric(RECONCILES) >= reconciles + len(own_site.clusters))
        return operator.writes() - writes

    eventually(writes_in_a_round, 0)  # The last events may still be on their way.
    assert writes_in_a_round() == 0
    operator.kubeconfig = proxy.kubeconfig
    operator.restart()
    writes_in_a_round()
    assert proxy.writes_and_events() == []

import pytest
import yaml

from ray_operator.command.options import Options
from ray_operator.plan import deployments, preflight
from ray_operator.plan.deployments import Setup
from ray_operator.plan.survey import KubeRay, Survey

PLAIN = Setup(options=Options(), environ={})
HEADER = {"apiVersion": "config.ray.io/v1alpha1", "kind": "Configuration"}


def deployment(
    name="operator", image="quay.io/kuberay/operator:v1.7.0", labels=None, volumes=(), **container
):
    pod = {"containers": [{"name": "manager", "image": image, **container}], "volumes": list(volumes)}
    metadata = {"name": name, "namespace": "ops", "labels": labels or {}}
    return {"kind": "Deployment", "metadata": metadata, "spec": {"template": {"spec": pod}}}


def kuberay(*args, env=None, config=None, replicas=0, pods=0):
    variables = [{"name": name, "value": value} for name, value in (env or {}).items()]
    setup = deployments.setup(
        deployment(args=args, env=variables), config and yaml.safe_dump(HEADER | config)
    )
    return KubeRay(namespace="ops", name="kuberay-operator", setup=setup, replicas=replicas, pods=pods)


def findings(*rivals, ours=PLAIN, namespaces=(), **survey):
    return [str(each) for each in preflight.check(Survey(kuberays=list(rivals), **survey), ours, namespaces)]


def webhooks(configuration, service, **fields):
    client = {"service": {"namespace": "ops", "name": service}}
    webhook = {"name": "vraycluster.kb.io", "clientConfig": client, "failurePolicy": "Fail", **fields}
    return {"ValidatingWebhookConfiguration": [{"metadata": {"name": configuration}, "webhooks": [webhook]}]}


@pytest.mark.parametrize(
    ("manifest", "whose"),
    [
        (deployment(), "kuberay"),
        (deployment(image="mirror.test/ml/kuberay-operator@sha256:0"), "kuberay"),
        (deployment(image="op:1", labels={"app.kubernetes.io/component": "kuberay-operator"}), "kuberay"),
        (deployment("ray-operator", labels={"app.kubernetes.io/name": "ray-operator"}), "kuberay"),
        (deployment("blue", "op:1", {"app.kubernetes.io/name": "ray-operator"}), "ours"),
        (deployment("ray-operator", "mirror.test/kuberay/ray-operator:1"), "ours"),
        (deployment(image="quay.io/kuberay/apiserver:v1.7.0"), None),
        (deployment(image="redis", labels={"app.kubernetes.io/created-by": "kuberay-operator"}), None),
    ],
)
def test_a_deployment_is_known_by_its_image_or_its_labels(manifest, whose):
    assert (deployments.is_kuberays(manifest), deployments.is_ours(manifest)) == (
        whose == "kuberay",
        whose == "ours",
    )


@pytest.mark.parametrize(
    ("theirs", "ours", "blocked"),
    [
        (kuberay(replicas=1), ("a",), True),
        (kuberay("--watch-namespace", "a", replicas=1), (), True),
        (kuberay("-watch-namespace=a,b", "--a-newer-flag", replicas=1), ("b", "c"), True),
        (kuberay("-watch-namespace=a,b", "--a-newer-flag", replicas=1), ("c",), False),
        (kuberay("--watch-namespace=$(WATCHED)", env={"WATCHED": "a"}, replicas=1), ("c",), False),
        (kuberay("--watch-namespace=$(UNKNOWN)", replicas=1), ("c",), True),
        (kuberay("--config=/c", config={"watchNamespace": "a"}, replicas=1), ("c",), False),
        (kuberay("--config=/c", "--watch-namespace=a", replicas=1), ("c",), True),
        (kuberay(pods=1), (), True),
        (kuberay(), (), False),
    ],
)
def test_kuberay_blocks_while_it_may_act_on_one_of_our_namespaces(theirs, ours, blocked):
    assert any(each.startswith("blocker: ") for each in findings(theirs, namespaces=ours)) == blocked


def test_only_webhooks_that_nobody_answers_are_in_the_way():
    left = webhooks("validating-webhook-configuration", "webhook-service")
    [blocker] = findings(webhooks=left)
    assert blocker.startswith("blocker: ")
    assert "`kubectl delete validatingwebhookconfiguration validating-webhook-configuration`" in blocker
    [warning] = findings(webhooks=webhooks("ray", "webhook-service", failurePolicy="Ignore"))
    assert warning.startswith("warning: ")
    assert findings(kuberay("--watch-namespace=a", replicas=1), namespaces=["b"], webhooks=left) == []
    assert (
        findings(webhooks=webhooks("kueue-validating-webhook-configuration", "kueue-webhook-service")) == []
    )


@pytest.mark.parametrize(
    ("theirs", "named"),
    [
        (kuberay(env={"CLUSTER_DOMAIN": "corp.test"}), "sets CLUSTER_DOMAIN=corp.test and ours does not"),
        (kuberay(env={"ENABLE_ZERO_DOWNTIME": "False"}), "ENABLE_ZERO_DOWNTIME=False"),
        (kuberay(env={"ENABLE_WEBHOOKS": "true"}), "ENABLE_WEBHOOKS=true"),
        (kuberay("--use-kubernetes-proxy"), "--use-kubernetes-proxy"),
        (kuberay("--enable-metrics=true"), "--enable-metrics"),
        (kuberay("--feature-gates=RayClusterMTLS=true"), "--feature-gates=RayClusterMTLS=true"),
        (kuberay("--config=/c", config={"defaultPodLabels": {"a": "b"}}), "defaultPodLabels"),
    ],
)
def test_a_setting_of_kuberays_gets_a_warning_until_ours_has_it(theirs, named):
    [warning] = findings(theirs)
    assert warning.startswith("warning: KubeRay's Deployment ops/kuberay-operator") and named in warning
    assert findings(theirs, ours=theirs.setup) == []


def test_kuberays_batch_scheduler_gets_a_warning_until_ours_has_it():
    theirs = kuberay("--enable-batch-scheduler")
    [warning] = findings(theirs)
    assert "SCHEDULER=volcano" in warning
    assert findings(theirs, ours=kuberay("--batch-scheduler=volcano").setup) == []


def test_what_cannot_be_copied_or_read_is_named():
    assert "KubernetesWAS=true" in findings(kuberay("--feature-gates=KubernetesWAS=true"))[0]
    assert "--config /c is not in a ConfigMap" in findings(kuberay("--config=/c"))[0]


def test_defaults_and_unrelated_variables_get_no_warning():
    assert findings(kuberay("--qps=100", env={"ENABLE_PROBES_INJECTION": "true", "TOKEN": "secret"})) == []


@pytest.mark.parametrize(
    ("mount", "source", "key"),
    [
        ({"mountPath": "/etc/ray"}, {}, "config.yaml"),
        ({"mountPath": "/etc/ray/config.yaml", "subPath": "main"}, {}, "main"),
        ({"mountPath": "/etc"}, {"items": [{"key": "k", "path": "ray/config.yaml"}]}, "k"),
    ],
)
def test_the_config_file_is_traced_to_its_config_map(mount, source, key):
    manifest = deployment(
        args=["--config", "/etc/ray/config.yaml"],
        volumeMounts=[{"name": "v", **mount}],
        volumes=[{"name": "v", "configMap": {"name": "settings", **source}}],
    )
    assert deployments.config_source(manifest) == ("settings", key)


@pytest.mark.parametrize(("namespaces", "warned"), [((), True), (("a", "b"), True), (("a",), False)])
def test_watching_more_namespaces_than_kuberay_did_gets_a_warning(namespaces, warned):
    found = findings(kuberay("--watch-namespace=a"), namespaces=namespaces)
    assert ["--watch-namespace=a" in line for line in found] == ([True] if warned else [])


def test_limits_that_kuberay_was_given_are_compared_unless_they_are_its_defaults():
    assert findings(kuberay("--qps=100", "--burst=200", "--reconcile-concurrency=1")) == []
    [line] = findings(kuberay("--qps=5"))
    assert "--qps=5 " in line
    assert findings(kuberay("--qps=5"), ours=Setup(options=Options(qps=5), environ={})) == []


def test_a_setting_that_comes_from_a_config_map_is_reported_as_unread():
    source = {"configMapKeyRef": {"name": "settings", "key": "value"}}
    env = [{"name": name, "valueFrom": source} for name in ("CLUSTER_DOMAIN", "GOMEMLIMIT")]
    setup = deployments.setup(deployment(env=env), None)
    [line] = findings(KubeRay(namespace="ops", name="kuberay-operator", setup=setup, replicas=0, pods=0))
    assert "CLUSTER_DOMAIN" in line


def test_our_own_deployment_blocks_if_it_could_not_start():
    [line] = findings(ours=deployments.setup(deployment(args=["--batch-scheduler=default"]), None))
    assert line.startswith("blocker: ") and "--batch-scheduler=default" in line
    [line] = findings(ours=Setup(options=Options(warnings=("unknown key x",)), environ={}))
    assert line.startswith("warning: ") and "unknown key x" in line


def test_raycronjobs_draw_a_warning_only_while_their_gate_is_off_and_rayjobs_never():
    one = [{"metadata": {"namespace": "ml", "name": "nightly"}}]
    jobs, gate = {"RayJob": one, "RayCronJob": one}, "--feature-gates=RayCronJob=true"
    existing, setting = findings(kuberay(gate), jobs=jobs)
    assert existing.endswith("no run would start for ml/nightly") and f"sets {gate} and ours" in setting
    assert findings(kuberay(gate), jobs=jobs, ours=kuberay(gate).setup) == []


def test_before_a_takeover_kuberays_scheduler_and_supported_gates_are_assumed():
    gates = "--feature-gates=RayClusterMTLS=true,RayCronJob=true,KubernetesWAS=true"
    survey = Survey(kuberays=[kuberay("--batch-scheduler=volcano", "--watch-namespace=a", gates)])
    assumed = survey.with_kuberays_features(Options(feature_gates=(("RayCronJob", False),)), ())
    assert assumed.scheduler == "volcano"
    assert assumed.settings({}).gates - Options().settings({}).gates == {"RayClusterMTLS"}
    assert survey.with_kuberays_features(Options(batch_scheduler="yunikorn"), ()).scheduler == "yunikorn"
    assert survey.with_kuberays_features(Options(), ("b",)) == Options()


def test_a_collector_image_that_only_kuberay_has_gets_a_warning():
    [warning] = findings(kuberay("--collector-image=mirror.test/collector:1"))
    assert "sets --collector-image=mirror.test/collector:1 and ours does not" in warning

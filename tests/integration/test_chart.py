"""What `helm template` gives, held against kustomize, the operator's flags and KubeRay's chart."""

import json
import shutil
import tomllib

import pytest
import yaml

from hack import chart as packaging
from hack.manifests import Installation, components_by_flag
from hack.manifests import render as kustomized
from hack.paths import REPO, crd_files
from ray_operator.command import flags, gates
from ray_operator.command.options import Options
from ray_operator.plan import deployments
from tests.support.helm import CHART, IMAGE, KUBERAY_CHART, RELEASE, Helm, HelmError, render

SCHEMA = json.loads((CHART / "values.schema.json").read_text())["properties"]
SWITCHABLE = [name for name, values in gates.HONOURED.items() if values == (False, True)]
SIDECAR = {"name": "logs", "image": "fluent-bit"}
SETTINGS = {
    "watchNamespace": ["a", "b"],
    "leaderElectionEnabled": False,
    "useKubernetesProxy": True,
    "metrics": {"enabled": False},
    "reconcileConcurrency": 3,
    "defaultAuthMode": "disabled",
    "collectorImage": "mirror.test:5000/collector:1",
    "kubeClient": {"qps": 0.5, "burst": "7"},
    "logging": {"stdoutEncoder": "console", "baseDir": "/logs", "fileName": "operator.log"},
    "featureGates": [{"name": "RayCronJob", "enabled": True}],
}
POD_DEFAULTS = {
    "enabled": True,
    "defaultContainerEnvs": [{"name": "A", "value": "1"}],
    "defaultPodLabels": {"team": "ml"},
    "defaultPodAnnotations": {"note": "a: b\nc"},
    "headSidecarContainers": [SIDECAR],
    "workerSidecarContainers": [SIDECAR],
}


def one(objects, kind):
    [found] = [obj for obj in objects if obj["kind"] == kind]
    return found


def pod(objects):
    return one(objects, "Deployment")["spec"]["template"]["spec"]


def identities(objects):
    return {(obj["kind"], obj["metadata"].get("namespace"), obj["metadata"]["name"]) for obj in objects}


def options(objects):
    """Read the rendered arguments and config file as the operator does when it starts."""
    parsed = flags.parser().parse(pod(objects)["containers"][0]["args"])
    found = Options.from_flags(parsed, lambda path: one(objects, "ConfigMap")["data"]["config.yaml"])
    assert (found.refusals({}), found.warnings) == ([], ())
    return found


def granted(objects):
    """Return the rules of each role that is bound, by its namespace and whether it is for the lease."""
    bound = {obj["roleRef"]["name"] for obj in objects if "roleRef" in obj}
    return {
        (obj["metadata"].get("namespace"), name.endswith("-leader-election")): obj["rules"]
        for obj in objects
        if obj["kind"] in ("Role", "ClusterRole") and (name := obj["metadata"]["name"]) in bound
    }


def test_no_installation_publishes_the_operators_ports_by_default():
    for objects in (render(), kustomized(Installation())):
        services = [obj["spec"] for obj in objects if obj["kind"] == "Service"]
        assert {each.get("type", "ClusterIP") for each in services} == {"ClusterIP"}
        assert not [obj for obj in objects if obj["kind"] in ("Ingress", "Route", "HTTPRoute")]
        assert not [key for key in ("externalIPs", "hostPort", "hostNetwork") if key in json.dumps(objects)]


def gate(name, enabled=True):
    return {"featureGates": [{"name": name, "enabled": enabled}]}


def features():
    """Yield each component that has a flag, as the chart's values and as the variables of `make deploy`."""
    for flag, folder in components_by_flag().items():
        match flag.split("="):
            case ["--feature-gates", name, "true"]:
                yield pytest.param(gate(name), {"gates": (name,)}, id=folder)
            case ["--batch-scheduler", name]:
                yield pytest.param({"batchScheduler": {"name": name}}, {"scheduler": name}, id=folder)
            case ["--use-kubernetes-proxy"]:
                yield pytest.param({"useKubernetesProxy": True}, {"kubernetes_proxy": True}, id=folder)
            case _:
                assert folder == "namespaced", f"the chart has no value that selects {flag}"


@pytest.mark.parametrize(
    ("values", "installation"),
    [
        pytest.param({}, {}, id="default"),
        pytest.param(gate("AllAlpha"), {"gates": tuple(SWITCHABLE)}, id="AllAlpha"),
        pytest.param(
            {"singleNamespaceInstall": True, "watchNamespace": ["a", "b"], "useKubernetesProxy": True},
            {"watch": ("a", "b"), "kubernetes_proxy": True},
            id="namespaced",
        ),
        pytest.param({"watchNamespace": ["a", "b"]}, {"watch": ("a", "b")}, id="watched"),
        *features(),
    ],
)
def test_the_chart_and_kustomize_give_the_same_permissions_and_settings(values, installation):
    charted, applied = render(values), kustomized(Installation(**installation))
    assert len(granted(charted)) > 1
    assert granted(charted) == granted(applied)
    assert options(charted).settings({}) == options(applied).settings({})
    assert options(charted).watch_namespace == options(applied).watch_namespace


@pytest.mark.parametrize(
    ("name", "enabled", "granted_only_then"),
    [("RayServiceIncrementalUpgrade", False, "gateways"), ("RayCronJob", True, "raycronjobs/finalizers")],
)
def test_a_gates_permissions_come_and_go_with_it(name, enabled, granted_only_then):
    charted = granted(render(gate(name, enabled)))
    assert charted == granted(kustomized(Installation(gates=(f"{name}={enabled}",))))
    assert (granted_only_then in str(charted)) is enabled
    assert (granted_only_then in str(granted(render()))) is not enabled


def test_values_mean_what_they_say():
    numbers, texts = (
        [{"name": "A", "value": a}, {"name": "B", "value": b}] for a, b in [(0, True), ("0", "true")]
    )
    configuration = {"defaultContainerEnvs": numbers, "headSidecarContainers": [SIDECAR | {"env": numbers}]}
    resources = {"limits": {"cpu": 0.05}, "requests": {"memory": "2G"}}
    objects = render({"env": numbers, "configuration": configuration, "resources": resources})
    [container], defaults = pod(objects)["containers"], options(objects).pod_defaults
    assert container["env"] == list(defaults.env) == defaults.head_sidecars[0]["env"] == texts
    assert (
        container["resources"]["limits"]
        == container["resources"]["requests"]
        == {"cpu": 0.05, "memory": "2G"}
    )
    assert not options(render({"configuration": configuration | {"enabled": False}})).pod_defaults.env


def test_on_openshift_both_grant_routes():
    charted = granted(render({}, "--api-versions=route.openshift.io/v1"))
    assert charted == granted(kustomized(Installation(openshift=True))) != granted(render())


def test_a_new_component_is_granted_only_with_its_feature(tmp_path):
    chart = shutil.copytree(CHART, tmp_path / "chart", ignore=shutil.ignore_patterns("crds"))
    shutil.rmtree(chart / "linked/components")
    for folder, flag in [
        ("tls", "--feature-gates=RayClusterMTLS=true"),
        ("gangs", "--batch-scheduler=volcano"),
        ("openshift", None),
    ]:
        rule = {"op": "add", "path": "/rules/-", "value": {"apiGroups": [folder]}}
        argument = {"op": "add", "path": "/spec/template/spec/containers/0/args/-", "value": flag}
        patches = [{"target": {"kind": "ClusterRole"}, "patch": json.dumps([rule])}]
        patches += [{"target": {"kind": "Deployment"}, "patch": json.dumps([argument])}] if flag else []
        (chart / "linked/components" / folder).mkdir(parents=True)
        (chart / "linked/components" / folder / "kustomization.yaml").write_text(
            json.dumps({"patches": patches})
        )

    def extras(values, *arguments):
        rules = granted(render(values, *arguments, chart=chart))[None, False]
        return {rule["apiGroups"][0] for rule in rules} & {"tls", "gangs", "openshift"}

    all_but_tls = gate("RayClusterMTLS", False)["featureGates"] + gate("AllAlpha")["featureGates"]
    assert extras({"batchScheduler": {"name": "yunikorn"}, "featureGates": all_but_tls}) == set()
    assert extras(gate("AllAlpha")) == {"tls"}
    assert extras({"batchScheduler": {"enabled": True}}) == {"gangs"}
    assert extras(gate("RayClusterMTLS"), "--api-versions=route.openshift.io/v1") == {"tls", "openshift"}


def test_the_pod_is_that_of_kustomize_but_for_its_names():
    charted, applied = pod(render()), pod(kustomized(Installation()))
    ours, theirs = charted["containers"][0], applied["containers"][0]
    assert charted["terminationGracePeriodSeconds"] == applied["terminationGracePeriodSeconds"]
    assert ours["securityContext"] == theirs["securityContext"] | applied["securityContext"]
    for key in ("resources", "startupProbe", "livenessProbe"):
        assert ours[key] == theirs[key]
    assert ours["readinessProbe"] == theirs["readinessProbe"] | {"failureThreshold": 3}


@pytest.mark.parametrize("major", [3, 4])
def test_a_packaged_chart_holds_our_crds_and_needs_no_checkout(major, tmp_path):
    helm = Helm(major)
    helm("lint", "--strict", CHART, "--set=image.repository=example.test/ray-operator")
    package = packaging.package("example.test/ray-operator:1", tmp_path)
    version = tomllib.loads((REPO / "pyproject.toml").read_text())["project"]["version"]
    assert package.name == f"ray-operator-{version}.tgz"
    printed = helm("template", RELEASE, package, "--namespace=ray-system")
    assert [obj for obj in yaml.safe_load_all(printed) if obj] == render()
    assert f"appVersion: {version}\n" in helm("show", "chart", package)
    shutil.unpack_archive(package, tmp_path)
    packaged = sorted((tmp_path / "ray-operator/crds").iterdir())
    assert [path.read_text() for path in packaged] == [path.read_text() for path in crd_files()]


@pytest.mark.parametrize(
    ("release", "values"),
    [
        ("kuberay-operator", {}),
        ("platform", {"fullnameOverride": "", "serviceAccount": {"name": ""}}),
        ("my-ray", {"nameOverride": "ray", "fullnameOverride": "", "configuration": {"enabled": True}}),
        ("a", {"singleNamespaceInstall": True, "serviceAccount": {"create": False, "name": ""}}),
        ("a", {"singleNamespaceInstall": True, "watchNamespace": ["b", "c"]}),
        ("a", {"singleNamespaceInstall": True, "crNamespacedRbacEnable": False}),
        ("a", {"fullnameOverride": "", "webhooks": {"enabled": True}}),
        ("a", {"rbacEnable": False, "watchNamespace": ["b"]}),
    ],
)
def test_objects_and_selectors_are_those_of_kuberays_chart(release, values):
    def shape(objects):
        deployment, name = one(objects, "Deployment")["spec"], one(objects, "Deployment")["metadata"]["name"]
        return (
            identities(obj for obj in objects if obj["kind"] != "PodDisruptionBudget"),
            deployment["selector"],
            deployment["template"]["metadata"]["labels"],
            pod(objects)["serviceAccountName"],
            next(
                obj["spec"] for obj in objects if obj["metadata"]["name"] == name and obj["kind"] == "Service"
            ),
            options(objects).watch_namespace,
        )

    assert shape(render(values, release=release)) == shape(
        render(values, release=release, chart=KUBERAY_CHART)
    )


@pytest.mark.parametrize("chart", [CHART, KUBERAY_CHART], ids=["ours", "kuberay"])
@pytest.mark.parametrize("configuration", [{}, POD_DEFAULTS], ids=["flags", "file"])
def test_every_setting_reaches_the_operator(chart, configuration):
    found = options(render(SETTINGS | {"configuration": configuration}, chart=chart))
    assert (found.watch_namespace, found.log_file) == (("a", "b"), "/logs/operator.log")
    assert (found.enable_leader_election, found.use_kubernetes_proxy, found.enable_metrics) == (0, 1, 0)
    assert (found.reconcile_concurrency, found.qps, found.burst) == (3, 0.5, 7)
    assert found.collector_image == "mirror.test:5000/collector:1"
    assert found.default_auth_mode == ("disabled" if chart == CHART else None)
    assert "RayCronJob" in found.settings({}).gates
    # With a config file, KubeRay's chart writes the encoders only there, where they have no effect.
    assert found.log_stdout_encoder == ("json" if configuration and chart == KUBERAY_CHART else "console")
    if configuration:
        defaults = found.pod_defaults
        assert (defaults.labels, defaults.annotations) == ({"team": "ml"}, {"note": "a: b\nc"})
        assert defaults.head_sidecars == defaults.worker_sidecars == (SIDECAR,)
        assert defaults.env == ({"name": "A", "value": "1"},)


@pytest.mark.parametrize("configured", [False, True])
def test_the_operator_accepts_kuberays_arguments_without_gates_or_limits(configured):
    values = {"featureGates": [], "reconcileConcurrency": 0, "kubeClient": {"qps": 0, "burst": 0}}
    objects = render(values | {"configuration": {"enabled": configured}}, chart=KUBERAY_CHART)
    assert pod(objects)["containers"][0]["args"][-1] == ""
    assert options(objects) == Options(enable_metrics=True)


def test_pod_values_are_passed_on_and_labels_cannot_break_the_selector():
    passed = {
        "imagePullSecrets": [{"name": "pull"}],
        "nodeSelector": {"pool": "system"},
        "affinity": {"nodeAffinity": {}},
        "tolerations": [{"operator": "Exists"}],
        "priorityClassName": "high",
    }
    env = [{"name": "CLUSTER_DOMAIN", "value": "example"}]
    objects = render(
        passed
        | {
            "env": env,
            "podSecurityContext": {"fsGroup": 5},
            "labels": {"cost": 1000000, "app.kubernetes.io/name": "other"},
            "annotations": {"scrape": True},
            "livenessProbe": {"initialDelaySeconds": 7},
            "logging": {"baseDir": "/logs", "fileName": "log", "sizeLimit": "1Gi"},
            "kubeClient": {"burst": 1000000},
            "replicas": 0,
        }
    )
    deployment, [container] = one(objects, "Deployment")["spec"], pod(objects)["containers"]
    metadata = deployment["template"]["metadata"]
    assert (passed | {"securityContext": {"fsGroup": 5}}).items() <= pod(objects).items()
    assert (deployment["selector"]["matchLabels"] | {"cost": "1000000"}).items() <= metadata["labels"].items()
    assert (metadata["annotations"], deployment["replicas"]) == ({"scrape": "true"}, 0)
    assert (container["env"], container["livenessProbe"]["initialDelaySeconds"]) == (env, 7)
    assert pod(objects)["volumes"] == [{"name": "kuberay-logs", "emptyDir": {"sizeLimit": "1Gi"}}]
    assert container["volumeMounts"] == [{"name": "kuberay-logs", "mountPath": "/logs"}]
    assert options(objects).burst == 1000000


@pytest.mark.parametrize(("text", "names"), [("", []), ("a,b", ["a", "b"])])
def test_watched_namespaces_can_be_given_as_text(text, names):
    assert render({"watchNamespace": text}) == render({"watchNamespace": names})


def test_the_webhooks_are_those_of_kustomize_and_reach_the_pod_that_has_their_certificate():
    def behaviour(objects):
        return [
            each | {"name": None, "clientConfig": each["clientConfig"]["service"]["path"]}
            for each in one(objects, "ValidatingWebhookConfiguration")["webhooks"]
        ]

    switch = {"name": "ENABLE_WEBHOOKS", "value": "true"}
    charted = render({"webhooks": {"enabled": True}, "env": [switch]})
    applied = kustomized(Installation(webhooks=True))
    assert behaviour(charted) == behaviour(applied)
    [container], [volume] = pod(charted)["containers"], pod(charted)["volumes"]
    [mount], [expected] = container["volumeMounts"], pod(applied)["containers"][0]["volumeMounts"]
    assert (container["env"], mount) == ([switch], expected | {"name": volume["name"]})
    certificate = one(charted, "Certificate")["spec"]
    assert volume["secret"]["secretName"] == certificate["secretName"]
    services = {obj["metadata"]["name"]: obj["spec"] for obj in charted if obj["kind"] == "Service"}
    ports = {port["name"]: port["containerPort"] for port in container["ports"]}
    for webhook in one(charted, "ValidatingWebhookConfiguration")["webhooks"]:
        called = webhook["clientConfig"]["service"]
        [port] = services[called["name"]]["ports"]
        assert (port["port"], f":{ports[port['targetPort']]}") == (443, options(charted).webhook_addr)
        assert f"{called['name']}.{called['namespace']}.svc" in certificate["dnsNames"]


def test_an_edit_of_the_config_file_starts_new_pods():
    first, second = (
        one(render({"configuration": {"enabled": True, "defaultPodLabels": {"a": value}}}), "Deployment")
        for value in "12"
    )
    assert first["spec"]["template"] != second["spec"]["template"]


def test_plan_tells_our_release_from_kuberays():
    ours = render({"configuration": POD_DEFAULTS})
    assert deployments.our_setup_among(ours).options.pod_defaults.labels == {"team": "ml"}
    assert not deployments.is_kuberays(one(ours, "Deployment"))
    assert deployments.is_kuberays(one(render(chart=KUBERAY_CHART), "Deployment"))


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ({"image": {"tag": "1"}}, "image.repository is empty.*make image"),
        (
            {"image": {"repository": "mirror.test/kuberay/operator"}},
            "KubeRay's image.*--set image.repository=",
        ),
        ({"operatorCommand": "/manager"}, "--set operatorCommand=ray-operator"),
        ({"replicas": 2, "leaderElectionEnabled": False}, "would fight"),
        ({"batchScheduler": {"enabled": True, "name": "yunikorn"}}, "Set batchScheduler.enabled to false"),
        ({"env": [{"name": "ENABLE_WEBHOOKS", "value": "true"}]}, "set webhooks.enabled"),
        ({"webhooks": {"enabled": True}, "singleNamespaceInstall": True}, "needs a cluster-wide object"),
        ({"watchNamespaces": ["a"]}, "no value watchNamespaces. Write watchNamespace,"),
        ({"metrics": {"serviceMonitor": {"enalbed": True}}}, "Write metrics.serviceMonitor.enabled,"),
        ({"resources": {"limits": {"memory": "512m"}}}, "Set it to 80Mi or more"),
        ({"resources": {"limits": {"cpu": 1}, "requests": {"cpu": "1500m"}}}, "above its limit"),
        ({"configuration": {"defaultPodLabels": {"a": "b c"}}}, "defaultPodLabels"),
        ({"configuration": {"headSidecarContainers": [SIDECAR | {"args": [1]}]}}, "headSidecarContainers"),
        ({"defaultAuthMode": "off"}, "defaultAuthMode"),
        ({"collectorImage": "a b"}, "collectorImage"),
        ({"batchScheduler": {"name": "default"}}, "batchScheduler.name"),
        ({"kubeClient": {"qps": "fast"}}, "kubeClient.qps"),
        ({"env": [{"name": "RAYCLUSTER_DEFAULT_REQUEUE_SECONDS_ENV", "value": "5m"}]}, "seconds, 1 or more"),
        ({"watchNamespace": "a b"}, "watchNamespace"),
        (gate("RayCronJobs"), "featureGates"),
    ],
)
def test_values_with_which_the_operator_could_not_start_are_refused(values, complaint):
    with pytest.raises(HelmError, match=complaint):
        render(values)


def test_the_chart_knows_and_refuses_the_same_gates_as_the_operator():
    names = SCHEMA["featureGates"]["items"]["properties"]["name"]["enum"]
    assert set(names) == {*gates.HONOURED, *gates.STAGES.values()}
    flipped = {name: not values[0] for name, values in gates.HONOURED.items()}
    with pytest.raises(HelmError) as refusal:
        render({"featureGates": [{"name": name, "enabled": value} for name, value in flipped.items()]})
    refused = {name for name in flipped if f"sets {name} " in str(refusal.value)}
    assert refused == {name for name, value in flipped.items() if gates.refusals({name: value})}


def test_the_schema_and_our_values_have_every_value_of_kuberays_chart():
    ours, theirs = (yaml.safe_load((chart / "values.yaml").read_text()) for chart in (CHART, KUBERAY_CHART))
    assert set(theirs) <= set(ours) == set(SCHEMA)
    for name, described in SCHEMA.items():
        if "properties" in described:
            assert set(theirs.get(name, ())) <= set(ours[name]) == set(described["properties"]), name
    assert options(render(theirs | IMAGE | {"operatorCommand": "ray-operator"})).qps == 100

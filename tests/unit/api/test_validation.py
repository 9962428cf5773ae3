import copy

import msgspec
import pytest

from ray_api import validation
from ray_api.raycluster import RayCluster
from ray_api.rayservice import RayService
from tests.support.manifests import cluster_spec, group, head, places, ray_cluster, ray_service, template

HEAD = "spec.headGroupSpec"
GROUP = "spec.workerGroupSpecs[0]"
HEAD_ENV = f"{HEAD}.template.spec.containers[0].env[0]"
REDIS = {"gcsFaultToleranceOptions": {"redisAddress": "redis:6379"}}
AUTOSCALED = {"enableInTreeAutoscaling": True}
V1 = {**AUTOSCALED, "autoscalerOptions": {"version": "v1"}}
V2 = {**AUTOSCALED, "autoscalerOptions": {"version": "v2"}}
OWN_IMAGE = head(template=template(image="example.com/mine:1"))
K8S_TOKENS = {"mode": "token", "enableK8sTokenAuth": True}
RESTARTING = template(pod={"restartPolicy": "Always"})


def problems(manifest):
    is_cluster = manifest["kind"] == "RayCluster"
    try:
        resource = msgspec.convert(manifest, RayCluster if is_cluster else RayService)
    except msgspec.ValidationError as error:
        return [validation.decode_problem(str(error))]
    return (validation.validate_cluster if is_cluster else validation.validate_service)(resource)


def with_group(spec=None, **fields):
    return ray_cluster(groups=[group(**fields)], **(spec or {}))


def with_head(spec=None, **fields):
    return ray_cluster(head=head(**fields), **(spec or {}))


def with_head_env(name, spec=None, value="1"):
    return with_head(spec, template=template(env=[{"name": name, "value": value}]))


def annotated(make, key, value, **spec):
    return make(annotations={key: value}, **spec), f"metadata.annotations[{key}]"


INVALID_CLUSTERS = [
    (ray_cluster("x" * 54), "metadata.name"),
    (ray_cluster("1st"), "metadata.name"),
    (ray_cluster("a.b"), "metadata.name"),
    (ray_cluster(headGroupSpec=None), HEAD),
    (with_head(template={"spec": {"containers": []}}), f"{HEAD}.template.spec.containers"),
    (with_group(template={}), f"{GROUP}.template.spec.containers"),
    (with_group(template=template(env="A=1")), f"{GROUP}.template.spec.containers[0].env"),
    (
        with_group(template=template(resources={"limits": {"memory": "1GB"}})),
        f"{GROUP}.template.spec.containers[0].resources.limits[memory]",
    ),
    *(
        (with_group(resources={"CPU": "1"}, rayStartParams={name: "1"}), f"{GROUP}.rayStartParams[{name}]")
        for name in ("num-cpus", "num-gpus", "memory", "resources")
    ),
    (with_head(resources={"CPU": "lots"}), f"{HEAD}.resources[CPU]"),
    (with_head(resources={"CPU": "-1"}), f"{HEAD}.resources[CPU]"),
    (with_head(rayStartParams={"labels": ""}), f"{HEAD}.rayStartParams[labels]"),
    (with_group(labels={"a b": "c"}), f"{GROUP}.labels"),
    (with_group(labels={"a": "c d"}), f"{GROUP}.labels[a]"),
    (with_group(replicas="2"), f"{GROUP}.replicas"),
    (with_group(minReplicas=-1), f"{GROUP}.minReplicas"),
    (with_group(maxReplicas=-1), f"{GROUP}.maxReplicas"),
    (with_group(minReplicas=2, maxReplicas=1), f"{GROUP}.minReplicas"),
    *((with_group(numOfHosts=hosts), f"{GROUP}.numOfHosts") for hosts in (0, 2**31 - 1)),
    *((with_group(name=name), f"{GROUP}.groupName") for name in ("", "headgroup", "a_b", "a b", "x" * 64)),
    (with_group(name="x" * 58, numOfHosts=2), f"{GROUP}.groupName"),
    (ray_cluster(groups=[group(), group()]), "spec.workerGroupSpecs[1].groupName"),
    (with_group(V2, idleTimeoutSeconds=-1), f"{GROUP}.idleTimeoutSeconds"),
    (with_group(V1, idleTimeoutSeconds=5), f"{GROUP}.idleTimeoutSeconds"),
    (with_group(V1, priority=1), f"{GROUP}.priority"),
    *(
        (with_group({**V2, "rayVersion": v}, priority=1), f"{GROUP}.priority")
        for v in (None, "nightly", "2.55.9")
    ),
    (with_group(AUTOSCALED, suspend=True), f"{GROUP}.suspend"),
    (with_group(V2 | {"rayVersion": "2.55.1"}, template=RESTARTING), f"{GROUP}.template.spec.restartPolicy"),
    (with_head(V2 | {"rayVersion": None}, template=RESTARTING), f"{HEAD}.template.spec.restartPolicy"),
    (with_head_env("RAY_enable_autoscaler_v2"), "spec.enableInTreeAutoscaling"),
    (with_head_env("RAY_enable_autoscaler_v2", V2), "spec.autoscalerOptions.version"),
    (ray_cluster(autoscalerOptions={"version": "v3"}), "spec.autoscalerOptions.version"),
    (ray_cluster(autoscalerOptions={"idleTimeoutSeconds": -1}), "spec.autoscalerOptions.idleTimeoutSeconds"),
    (
        ray_cluster(autoscalerOptions={"env": [{"name": "KUBERAY_GEN_AUTOSCALER_START_CMD"}]}),
        "spec.autoscalerOptions.env[0]",
    ),
    (with_head_env("RAY_REDIS_ADDRESS"), HEAD_ENV),
    (with_head_env("RAY_REDIS_ADDRESS", REDIS), HEAD_ENV),
    (with_head_env("REDIS_PASSWORD", REDIS), HEAD_ENV),
    (with_head_env("REDIS_USERNAME"), HEAD_ENV),
    (with_head(rayStartParams={"redis-username": "u"}), f"{HEAD}.rayStartParams[redis-username]"),
    (with_head(REDIS, rayStartParams={"redis-password": "p"}), f"{HEAD}.rayStartParams[redis-password]"),
    annotated(ray_cluster, "ray.io/ft-enabled", "false", **REDIS),
    annotated(ray_cluster, "ray.io/external-storage-namespace", "x", **REDIS),
    (ray_cluster(gcsFaultToleranceOptions={"storage": {}}), "spec.gcsFaultToleranceOptions.storage"),
    (ray_cluster(authOptions={}), "spec.authOptions.mode"),
    *(
        (
            ray_cluster(authOptions={"mode": "token"}, rayVersion=version, head=OWN_IMAGE),
            "spec.authOptions.mode",
        )
        for version in (None, "nightly", "2.51.2")
    ),
    (ray_cluster(authOptions={**K8S_TOKENS, "mode": "disabled"}), "spec.authOptions.enableK8sTokenAuth"),
    (
        ray_cluster(authOptions=K8S_TOKENS, rayVersion="2.54.0", head=OWN_IMAGE),
        "spec.authOptions.enableK8sTokenAuth",
    ),
    (ray_cluster(authOptions={**K8S_TOKENS, "secretName": "s"}), "spec.authOptions.secretName"),
    (ray_cluster(upgradeStrategy={"type": "Rolling"}), "spec.upgradeStrategy.type"),
    *(
        (
            ray_cluster(labels={"ray.io/originated-from-crd": owner}, upgradeStrategy={"type": "None"}),
            "spec.upgradeStrategy.type",
        )
        for owner in ("RayJob", "RayService")
    ),
    (ray_cluster(headServiceCustomLabels={"a": "-"}), "spec.headServiceCustomLabels[a]"),
    (with_head(headService={"metadata": {"name": "A"}}), f"{HEAD}.headService.metadata.name"),
    annotated(ray_cluster, "operator.ray.io/worker-updates", "rolling"),
    *(annotated(ray_cluster, "operator.ray.io/max-unavailable", each) for each in ("0", "101%", "-1", "one")),
]

CONFIG = "spec.rayClusterConfig"
INVALID_SERVICES = [
    (ray_service("x" * 48), "metadata.name"),
    (ray_service(rayClusterConfig=None), CONFIG),
    *(annotated(ray_service, "ray.io/initializing-timeout", each) for each in ("soon", "0", "-5s")),
    annotated(ray_service, "operator.ray.io/upgrade-timeout", "0s"),
    annotated(ray_service, "operator.ray.io/drain-timeout", "-1s"),
    (ray_service(upgradeStrategy={"type": "Recreate"}), "spec.upgradeStrategy.type"),
    (ray_service(rayClusterDeletionDelaySeconds=-1), "spec.rayClusterDeletionDelaySeconds"),
    (ray_service(serveConfigV2="a: ["), "spec.serveConfigV2"),
    (ray_service(serveConfigV2=None), "spec.serveConfigV2"),
    (ray_service(serveService={"metadata": {"name": "a.b"}}), "spec.serveService.metadata.name"),
    (ray_service(cluster=cluster_spec(authOptions=K8S_TOKENS)), f"{CONFIG}.authOptions.enableK8sTokenAuth"),
    (ray_service(cluster=cluster_spec(upgradeStrategy={"type": "None"})), f"{CONFIG}.upgradeStrategy.type"),
    (
        ray_service(cluster=cluster_spec(groups=[group(minReplicas=-1)])),
        f"{CONFIG}.workerGroupSpecs[0].minReplicas",
    ),
    (
        ray_service(cluster=cluster_spec(head=head(headService={"metadata": {"name": "fixed"}}))),
        f"{CONFIG}.headGroupSpec.headService.metadata.name",
    ),
    (
        ray_service(cluster=cluster_spec(head=head(template=template(ports=[{"containerPort": 6379}])))),
        f"{CONFIG}.headGroupSpec.template.spec.containers[0].ports",
    ),
    annotated(ray_service, "ray.io/ft-enabled", "true", cluster=cluster_spec(**REDIS)),
]


@pytest.mark.parametrize(
    ("manifest", "field"),
    INVALID_CLUSTERS + INVALID_SERVICES,
    ids=lambda each: each if type(each) is str else "",
)
def test_one_mistake_gives_one_problem_with_its_field_and_a_remedy(manifest, field):
    [problem] = problems(manifest)
    assert (problem.field, problem.reason) == (field, "InvalidSpec")
    assert problem.message.partition("; ")[2]


@pytest.mark.parametrize(
    "manifest",
    [
        ray_cluster("x" * 53),
        ray_cluster(groups=[], rayVersion=None),
        with_group(name="GPU-a100", replicas=9, maxReplicas=1),
        with_group(resources={"CPU": "1"}, rayStartParams={"num-cpus": ""}),
        with_group(suspend=True),
        with_group(V2, priority=1, idleTimeoutSeconds=0),
        with_group(AUTOSCALED, template=RESTARTING),
        with_head_env("RAY_enable_autoscaler_v2", AUTOSCALED),
        with_head_env("RAY_enable_autoscaler_v2", value="0"),
        with_head_env("RAY_REDIS_ADDRESS", {"annotations": {"ray.io/ft-enabled": "True"}}),
        with_head_env("REDIS_PASSWORD"),
        ray_cluster(authOptions={"mode": "token"}, rayVersion="2.52"),
        ray_cluster(authOptions=K8S_TOKENS, rayVersion="2.55.0"),
        ray_cluster(annotations={"operator.ray.io/max-unavailable": "25%"}),
        ray_service("x" * 47),
        ray_service(annotations={"operator.ray.io/drain-timeout": "0", "ray.io/initializing-timeout": "600"}),
        ray_service(upgradeStrategy={"type": "None"}, rayClusterDeletionDelaySeconds=0),
    ],
)
def test_a_resource_just_inside_the_rules_is_valid(manifest):
    assert problems(manifest) == []


def test_only_auth_without_a_mode_is_tolerated_and_it_comes_last():
    found = problems(ray_cluster(authOptions={}, headServiceCustomLabels={"": ""}))
    assert [(each.field, each.tolerated) for each in found] == [
        ("spec.headServiceCustomLabels", False),
        ("spec.authOptions.mode", True),
    ]


def test_a_negative_timeout_that_may_be_zero_is_not_told_to_be_above_zero():
    [problem] = problems(ray_service(annotations={"operator.ray.io/drain-timeout": "-1s"}))
    assert problem.message.startswith("'-1s' is negative; use 0 or more")


def test_a_problem_quotes_no_password():
    manifest = with_head(
        REDIS,
        rayStartParams={"redis-password": "hunter2"},
        template=template(env=[{"name": "REDIS_PASSWORD", "value": "hunter2"}]),
    )
    assert len(problems(manifest)) == 2
    assert "hunter2" not in str(problems(manifest))


def test_no_value_in_any_place_makes_validation_raise():
    pod = template(
        labels={"a": "b"},
        command=["run"],
        env=[{"name": "A", "value": "1"}],
        ports=[{"name": "serve", "containerPort": 8000}],
        pod={"restartPolicy": "Never", "initContainers": [{"name": "init", "resources": {}}]},
    )
    service = {"metadata": {"name": ""}, "spec": {"type": "NodePort", "ports": [{"name": "p", "port": 1}]}}
    options = {"env": [{"name": "A"}], "resources": {"limits": {"cpu": "1"}}}
    config = cluster_spec(
        head=head(template=pod, headService=service), autoscalerOptions=options, **AUTOSCALED, **REDIS
    )
    whole = ray_service(cluster=config, serveService=service)
    assert problems(whole) == []
    for *parents, last in places(whole["spec"], ("spec",)):
        for junk in (None, 5, -1.5, True, "", "x", [], [None], {}):
            manifest = target = copy.deepcopy(whole)
            for key in parents:
                target = target[key]
            target[last] = junk
            if found := problems(manifest):
                assert all(each.field.startswith("spec.") for each in found)
            else:
                spec = msgspec.convert(manifest, RayService).spec
                validation.service_warnings(spec)
                validation.cluster_warnings(spec.ray_cluster_config)


def test_autoscaler_v2_allows_any_restart_policy_from_ray_2_56():
    assert problems(with_group(V2 | {"rayVersion": "2.56.0"}, template=RESTARTING)) == []

"""Validation and warnings for tlsOptions, networkPolicy, historyServerOptions and the rocksdb backend."""

import msgspec
import pytest

from ray_api.raycluster import RayCluster
from ray_api.rayjob import RayJob
from ray_api.rayservice import RayService
from ray_api.validation import cluster_warnings, job_warnings, service_warnings, validate_cluster
from ray_api.validation.network_policy import allows_port
from tests.support.manifests import cluster_spec, group, head, ray_cluster, ray_job, ray_service, template

TLS = {"tlsOptions": {"enabled": True}}
HEAD, GROUP = "headGroupSpec.template.spec", "workerGroupSpecs[0].template.spec"
GCS, COLLECTOR = "gcsFaultToleranceOptions", "historyServerOptions.collectorOptions"
DNS = {"egressRules": [{"ports": [{"port": 53, "protocol": "UDP"}]}]}


def rocksdb(**options):
    return {GCS: {"backend": "rocksdb", **options}}


def collector(backend="other", *names, image="collector", **values):
    given = {"STORAGE_BACKEND": backend} | dict.fromkeys(names, "x") | values
    env = [{"name": name, "value": value} for name, value in given.items()]
    return {"historyServerOptions": {"collectorOptions": {"image": image, "env": env}}}


def on_head(**fields):
    return {"head": head(template=template(**fields))}


def on_worker(**fields):
    return {"groups": [group(template=template(**fields))]}


def mounted(name, path):
    return [{"name": name, "mountPath": path}]


def typed(fields):
    return msgspec.convert(ray_cluster(**fields), RayCluster)


@pytest.mark.parametrize(
    ("fields", "path"),
    [
        (TLS | on_head(env=[{"name": "RAY_USE_TLS"}]), f"{HEAD}.containers[0].env[0]"),
        (
            TLS | on_worker(volumeMounts=mounted("a", "/etc/ray/tls")),
            f"{GROUP}.containers[0].volumeMounts[0]",
        ),
        (TLS | on_worker(pod={"volumes": [{"name": "ray-tls"}]}), f"{GROUP}.volumes[0].name"),
        (
            TLS | on_head(pod={"initContainers": [{"name": "wait-for-tls-ip-san"}]}),
            f"{HEAD}.initContainers[0].name",
        ),
        (TLS | {"autoscalerOptions": {"env": [{"name": "RAY_TLS_CA_CERT"}]}}, "autoscalerOptions.env[0]"),
        (
            TLS | {"autoscalerOptions": {"volumeMounts": mounted("ray-tls", "/a")}},
            "autoscalerOptions.volumeMounts[0]",
        ),
        ({"networkPolicy": {"mode": "Open"}}, "networkPolicy.mode"),
        ({"networkPolicy": {"mode": "DenyAllIngress", "head": DNS}}, "networkPolicy.head.egressRules"),
        (
            {
                "networkPolicy": {
                    "mode": "DenyAllEgress",
                    "workerGroups": [{"groupName": "small", "ingressRules": [{}]}],
                }
            },
            "networkPolicy.workerGroups[0].ingressRules",
        ),
        (
            {"networkPolicy": {"workerGroups": [{"groupName": "large"}]}},
            "networkPolicy.workerGroups[0].groupName",
        ),
        (
            {"networkPolicy": {"worker": {"egressRules": [{"ports": 53}]}}},
            "networkPolicy.worker.egressRules[0].ports",
        ),
        ({"networkPolicy": {}, "groups": [group("smallGroup")]}, "workerGroupSpecs[0].groupName"),
        (rocksdb(redisAddress="redis:6379"), f"{GCS}.redisAddress"),
        (rocksdb(redisPassword={}), f"{GCS}.redisPassword"),
        (rocksdb(externalStorageNamespace="a"), f"{GCS}.externalStorageNamespace"),
        (rocksdb(storage={"claimName": "mine", "size": "1Gi"}), f"{GCS}.storage.claimName"),
        (rocksdb(storage={"claimName": "a/b"}), f"{GCS}.storage.claimName"),
        (rocksdb(storage={"size": "much"}), f"{GCS}.storage.size"),
        (rocksdb(storage={"size": 0}), f"{GCS}.storage.size"),
        (rocksdb(storage={"accessModes": ["RWO"]}), f"{GCS}.storage.accessModes[0]"),
        (rocksdb(storage={"subPath": "a/../.."}), f"{GCS}.storage.subPath"),
        (rocksdb() | on_head(env=[{"name": "RAY_gcs_storage_path"}]), f"{HEAD}.containers[0].env[0]"),
        (
            rocksdb() | on_head(volumeMounts=mounted("a", "/data/gcs")),
            f"{HEAD}.containers[0].volumeMounts[0]",
        ),
        (rocksdb() | on_head(pod={"volumes": [{"name": "gcs-storage"}]}), f"{HEAD}.volumes[0].name"),
        ({"historyServerOptions": {}}, COLLECTOR),
        (collector(""), f"{COLLECTOR}.env"),
        (collector("gcs"), f"{COLLECTOR}.env"),
        (collector("S3"), f"{COLLECTOR}.env"),
        (collector("AliyunOSS", "OSS_BUCKET", "OSS_REGION"), f"{COLLECTOR}.env"),
        (collector("AzureBlob"), f"{COLLECTOR}.env"),
        (
            collector("AzureBlob", "AZURE_STORAGE_CONNECTION_STRING", AZURE_STORAGE_AUTH_MODE="default"),
            f"{COLLECTOR}.env",
        ),
        (collector("other", "OWNER_NAME"), f"{COLLECTOR}.env[1]"),
        (collector() | on_worker(name="ray-history-collector"), f"{GROUP}.containers[0].name"),
    ],
)
def test_a_broken_rule_gives_one_problem_with_its_field_and_a_remedy(fields, path):
    [problem] = validate_cluster(typed(fields))
    assert problem.field == f"spec.{path}" and "; " in problem.message


@pytest.mark.parametrize(
    "fields",
    [
        {"tlsOptions": {"enabled": False}} | on_head(env=[{"name": "RAY_USE_TLS"}]),
        rocksdb(storage={"claimName": "mine", "subPath": "a..b"})
        | on_worker(volumeMounts=mounted("a", "/data/gcs")),
        rocksdb(storage={"storageClassName": "", "size": 10**9}),
        collector("AzureBlob", "AZURE_STORAGE_ACCOUNT_URL"),
        TLS | rocksdb() | collector("GCS", "GCS_BUCKET") | {"networkPolicy": {"worker": DNS}},
    ],
)
def test_a_spec_just_inside_the_rules_is_valid_and_draws_no_warning(fields):
    assert validate_cluster(typed(fields)) == cluster_warnings(typed(fields).spec) == []


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        (rocksdb() | {"rayVersion": "2.56.1"}, "needs Ray 2.57.0"),
        ({"networkPolicy": {"head": DNS}}, "worker.egressRules: has no rule for DNS"),
        (
            {"networkPolicy": {"worker": DNS, "workerGroups": [{"groupName": "small"}]}},
            "workerGroups[0].egressRules: has no rule for DNS",
        ),
        ({"networkPolicy": {"head": DNS, "worker": DNS}, "enableInTreeAutoscaling": True}, "API server"),
        ({"networkPolicy": {"worker": DNS}, GCS: {"redisAddress": "redis"}}, "Redis"),
    ],
)
def test_what_will_probably_not_start_draws_a_warning(fields, words):
    [warning] = cluster_warnings(typed(fields).spec)
    assert words in str(warning)


def test_a_service_and_a_job_are_warned_of_the_ports_that_they_need():
    def warned(policy, **fields):
        config = cluster_spec(networkPolicy=policy, **fields)
        service, job = ray_service(cluster=config), ray_job(cluster=config)
        found = (
            service_warnings(msgspec.convert(service, RayService).spec),
            job_warnings(msgspec.convert(job, RayJob).spec),
        )
        return [[(each.field.split(".")[3], each.message[-4:]) for each in warnings] for warnings in found]

    of_serve = [(group, port) for group in ("head", "worker") for port in ("8000", "8080")]
    assert warned({}) == [[("head", "8265"), *of_serve], [("head", "8265")]]
    both = {"ingressRules": [{"ports": [{"port": 8000}, {"port": 8080}, {"port": 8265}]}]}
    assert warned({"head": both, "worker": both}) == warned({"mode": "DenyAllEgress"}) == [[], []]
    moved = head(rayStartParams={"dashboard-port": "9000"})
    assert warned({"head": both, "worker": both}, head=moved) == [[("head", "9000")]] * 2


@pytest.mark.parametrize(
    ("ports", "allowed"),
    [
        ([], True),
        ([{"protocol": "TCP"}], True),
        ([{"port": "dashboard"}], True),
        ([{"port": 8000, "endPort": 8265}], True),
        ([{"port": 8000, "endPort": 8264}], False),
        ([{"port": 8265, "protocol": "UDP"}], False),
    ],
)
def test_whether_a_rule_covers_a_port(ports, allowed):
    assert allows_port([{"ports": ports}], 8265) == allowed

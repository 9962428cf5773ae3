"""The samples for mutual TLS and for the rocksdb backend, on real Ray."""

import pytest

from tests.e2e.test_raycluster import NODES, PATIENCE, count, on_head, sample, start
from tests.support import cert_manager
from tests.support.objects import name_of
from tests.support.real_ray import needs_ray, token_header
from tests.support.waiting import eventually

# Calls the GCS in three ways, and prints gRPC's verdict on each.
CALL_GCS = """
import sys, grpc
address, authority, key, certificate = sys.argv[1], *(each.encode() for each in sys.argv[2:])

def call(channel):
    try:
        channel.unary_unary("/grpc.health.v1.Health/Check")(b"", timeout=30)
        return "OK"
    except grpc.RpcError as error:
        return error.code().name

print(
    call(grpc.insecure_channel(address)),
    call(grpc.secure_channel(address, grpc.ssl_channel_credentials(authority))),
    call(grpc.secure_channel(address, grpc.ssl_channel_credentials(authority, key, certificate))),
)
"""
# The variables only shorten Ray's retries.
JOIN = """
export RAY_py_gcs_connect_timeout_s=3 RAY_gcs_rpc_server_connect_timeout_s=1 RAY_NUM_REDIS_GET_RETRIES=1
export RAY_gcs_rpc_server_reconnect_timeout_s=3
timeout 90 ray start --address="$1" --object-store-memory=100000000 2>&1
echo "exit code $?"
"""


@pytest.fixture(scope="module", autouse=True)
def gates(admin, deployed):
    cert_manager.install_crds(admin)
    deployed.deploy(GATES="RayClusterMTLS,GCSFaultToleranceEmbeddedStorage")
    yield
    for name in cert_manager.CRD_NAMES:
        admin.delete("CustomResourceDefinition", name)
    deployed.deploy()


def test_a_cluster_forms_and_autoscales_over_tls_and_refuses_a_node_without_a_certificate(kube, client):
    manifest, _ = sample("tls")
    manifest["spec"]["enableInTreeAutoscaling"] = True
    manifest["spec"]["workerGroupSpecs"][0]["minReplicas"] = 1
    groups = manifest["spec"]["workerGroupSpecs"]
    groups.append(groups[0] | {"groupName": "extra", "replicas": 0, "minReplicas": 0})
    groups[1]["rayStartParams"] = groups[0]["rayStartParams"] | {"resources": """'{"extra": 1}'"""}
    with cert_manager.CertManager(kube, new_key=cert_manager.rsa_key):
        cluster = start(kube, manifest)
        _, pod = count(cluster, "extra")
        assert cluster.settled().names("extra") == {pod}

    for each in cluster.pods():
        print(name_of(each), each["status"]["initContainerStatuses"][0]["state"])
    gcs = f"{cluster.head_service}.{kube.namespace}.svc.cluster.local:6379"
    files = cert_manager.files_in(kube.get("Secret", f"ray-worker-secret-{cluster.name}"))
    verdicts = client.python(
        CALL_GCS, gcs, *(files[name].decode() for name in ("ca.crt", "tls.key", "tls.crt"))
    )
    assert verdicts.splitlines()[-1].split() == ["UNAVAILABLE", "UNAVAILABLE", "OK"]
    # It has the cluster's token, so that only the certificate is missing.
    token = token_header(kube, cluster.name).get("X-Ray-Authorization", "").removeprefix("Bearer ")
    refusal = client.run("env", f"RAY_AUTH_TOKEN={token}", "bash", "-c", JOIN, "join", gcs)
    assert "Failed to connect to GCS" in refusal and refusal.rstrip().endswith("exit code 1")
    assert set(on_head(cluster, NODES)) == {pod["status"]["podIP"] for pod in cluster.pods()}


@pytest.fixture
def volume(kube):
    """A volume for a claim to bind to, where no StorageClass provides one."""
    if not kube.list("StorageClass"):
        one_node = {"key": "node-role.kubernetes.io/control-plane", "operator": "Exists"}
        spec = {
            "capacity": {"storage": "1Gi"},
            "accessModes": ["ReadWriteOnce"],
            "hostPath": {"path": f"/run/{kube.namespace}", "type": "DirectoryOrCreate"},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [one_node]}]}},
        }
        metadata = {"name": kube.namespace}
        kube.create({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": metadata, "spec": spec})
    yield
    kube.delete("PersistentVolume", kube.namespace, missing_ok=True)


@needs_ray("2.57.0", "the rocksdb backend")
def test_with_rocksdb_a_detached_actor_outlives_the_head(kube, volume):
    cluster = start(kube, sample("rocksdb")[0])
    [worker] = cluster.names("workers")
    assert count(cluster) == (1, worker)

    old_head = name_of(cluster.head())
    kube.delete("Pod", old_head, grace=1)
    eventually(lambda: name_of(cluster.head()) != old_head, timeout=PATIENCE)
    assert count(cluster.settled()) == (2, worker)

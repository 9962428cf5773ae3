"""A real cluster with real Ray, and the operator's image deployed in it. tests/README.md has the rest."""

import contextlib
import os
import signal
from pathlib import Path

import pytest
import yaml

from hack import clusters, image
from hack.local import images
from hack.process import ToolError
from hack.tools import program
from tests.support.client_pod import ClientPod
from tests.support.deployed import DeployedOperator
from tests.support.kube import ApiError, Kube
from tests.support.planes import new_namespace
from tests.support.real_ray import RAY_VERSION
from tests.support.waiting import eventually

_TEST_NAMESPACE = {"app.kubernetes.io/created-by": "ray-operator-e2e"}


def pytest_collection_modifyitems(items):
    for item in items:
        if Path(__file__).parent in item.path.parents:
            # The timeout excludes the fixtures, because the first of them builds images.
            item.add_marker(pytest.mark.timeout(900, func_only=True))


@pytest.fixture(scope="session")
def kind(request):
    """The running kind cluster, or None if $CLUSTER names a kubeconfig file."""
    # Clean up on SIGTERM as on Ctrl-C. Otherwise the run's Pods would keep running.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if os.environ.get("CLUSTER", "") not in ("", "kind", "local"):
        yield None
        return
    try:
        images.ray_image(RAY_VERSION)
        nodes = clusters.wanted_nodes()
    except ToolError as error:
        pytest.exit(str(error))
    cluster = clusters.choose("e2e")
    keep = os.environ.get("KEEP", "") not in ("", "0") or cluster.is_up()
    try:
        cluster.up(nodes, create=lambda: _create_with_pytest_kind(request, cluster))
        cluster.provide_ray(RAY_VERSION)
        yield cluster
    finally:
        if not keep:
            cluster.down()


def _create_with_pytest_kind(request, cluster):
    option = request.config.option
    option.cluster_name, option.kubeconfig, option.keep_cluster = cluster.name, cluster.kubeconfig, True
    option.kind_image = cluster.node_image()
    # pytest-kind would otherwise download old versions of these.
    option.kind_bin, option.kind_kubectl_bin = cluster.launcher, program("kubectl")
    request.getfixturevalue("kind_cluster")


@pytest.fixture(scope="session")
def target(kind):
    """The kubeconfig of a running cluster, and the name of the operator's image in it."""
    if kind:
        return kind.kubeconfig, image.build_into(kind)
    if not (given := Path(os.environ["CLUSTER"])).is_file() or not os.environ.get("IMG"):
        pytest.exit("CLUSTER is kind, local, or a kubeconfig file with an IMG that its cluster can pull")
    return given.resolve(), os.environ["IMG"]


@pytest.fixture(scope="session")
def admin(target):
    """An administrator's client for all namespaces."""
    kube = Kube(target[0])
    for left_over in kube.names("Namespace", _TEST_NAMESPACE):
        # A kubelet that is already waiting out a long grace period does not shorten it.
        _discard(kube.within(left_over), grace=0)
    return kube


@pytest.fixture(scope="session")
def deployed(admin, target):
    operator = DeployedOperator(admin, target[1])
    operator.deploy()
    return operator


@pytest.fixture(scope="session")
def fresh_namespace(admin, deployed):
    """`with fresh_namespace() as kube`, for fixtures that several tests share."""

    @contextlib.contextmanager
    def fresh():
        kube = new_namespace(admin, _TEST_NAMESPACE)
        try:
            yield kube
        finally:
            _discard(kube)

    return fresh


@pytest.fixture
def kube(fresh_namespace, explain_failure):
    """An administrator's client, in a new namespace that the deployed operator watches."""
    with fresh_namespace() as client:
        explain_failure(client)
        yield client


@pytest.fixture
def client(kube):
    return ClientPod(kube)


@pytest.fixture
def explain_failure(deployed, show_on_failure):
    """`explain_failure(kube)` adds the state of that namespace to the test's report, should it fail."""

    def explain(kube):
        show_on_failure(
            "objects", lambda: kube.kubectl("get", "rayservice,rayjob,raycluster,job,pod,svc", "-o=wide")
        )
        show_on_failure("conditions", lambda: _conditions(kube))
        show_on_failure("events", lambda: kube.kubectl("events"))
        show_on_failure("operator log", lambda: deployed.log(kube.namespace))

    return explain


def _conditions(kube):
    resources = kube.list("RayService") + kube.list("RayJob") + kube.list("RayCluster")
    return yaml.safe_dump(
        {
            f"{obj['kind']}/{obj['metadata']['name']}": [
                f"{c['type']}={c['status']} {c['reason']}: {c['message']}"
                for c in obj.get("status", {}).get("conditions", ())
            ]
            for obj in resources
        },
        width=200,
    )


def _discard(kube, grace=1):
    """Delete a namespace, and return once its Pods no longer take the next test's processor time."""
    with contextlib.suppress(ApiError):  # it may already be terminating
        kube.delete("Namespace", kube.namespace)

    def no_pods():
        kube.request("DELETE", kube.path("Pod"), json={"gracePeriodSeconds": grace})
        return not kube.list("Pod")

    eventually(no_pods, timeout=120, interval=0.5)

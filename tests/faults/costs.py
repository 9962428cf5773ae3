"""Measures the CPU time and memory of one piece of work, in a process that has a cap on both.

`python -m tests.faults.costs NAME SIZE` prints the result as JSON. test_costs.py runs every case.
"""

import asyncio
import json
import resource
import sys
import time
import tracemalloc
from types import SimpleNamespace
from unittest.mock import AsyncMock

import msgspec

from controller_runtime.transport import Reply
from ray_api import serve_config
from ray_operator.controllers.raycluster.decide import decide
from ray_operator.controllers.raycluster.model import Observed
from ray_operator.controllers.raycluster.observe import interpret
from ray_operator.controllers.raycluster.spec import validate
from ray_operator.controllers.rayservice.serve.applications import list_applications
from ray_operator.kube.views import Pod
from ray_operator.rayclient.client import RayClient
from ray_operator.rayclient.errors import RayError
from ray_operator.rayclient.http import PodEndpoint
from ray_operator.rayclient.limits import check_decoding_cost
from ray_operator.resources.names import PodNames
from ray_operator.settings import Settings
from tests.support.manifests import group
from tests.support.serve_model import Serve
from tests.unit.raycluster.building import cluster_of, created, decision_for

MIB = 2**20
MOST_MEMORY, MOST_CPU_SECONDS = 1024 * MIB, 120


def groups(size):
    """Validate a new cluster with this many groups of 40 workers, and decide on its first Pods."""
    cluster = cluster_of(groups=[group(f"g{number}", 40) for number in range(size)])
    return lambda: decision_for(cluster)


def pods(size):
    """Decide about a cluster that has all of its workers."""
    cluster = cluster_of(groups=[group(replicas=size)])
    head, worker, *_ = (msgspec.json.encode(each) for each in created(decision_for(cluster), "Pod"))
    live = [msgspec.json.decode(each, type=Pod) for each in (head, *[worker] * size)]
    for index, pod in enumerate(live[1:], 1):
        labels = {**pod.metadata.labels, "ray.io/worker-group-replica-index": str(index - 1)}
        metadata = msgspec.structs.replace(pod.metadata, name=f"worker-{index}", labels=labels)
        live[index] = msgspec.structs.replace(pod, metadata=metadata)
    validated = validate(cluster, Settings())
    observed = Observed(cluster=cluster, validated=validated, now=0, pod_names=PodNames("", {}), pods=live)
    return lambda: decide(interpret(observed, Settings()), Settings())


def config(size):
    """Parse a Serve config with this many applications."""
    text = json.dumps(_applications(size))
    return lambda: serve_config._convert(text)


def reply(size):
    """Decode Ray's description of this many applications of four replicas, and list them for status."""
    serve, hosts = Serve(), {"10.0.0.1": "worker-1", "10.0.0.2": "worker-2"}
    serve.apply(_applications(size))
    serve.settle()
    body = msgspec.json.encode(serve.describe(hosts, hosts))
    return lambda: list_applications(_ask(body), 2**19)


def _applications(size):
    deployments = [{"name": name, "num_replicas": 2} for name in ("Ingress", "Model")]
    return {
        "applications": [
            {"name": f"app-{n}", "route_prefix": f"/{n}", "import_path": "a:b", "deployments": deployments}
            for n in range(size)
        ]
    }


def _ask(body):
    relay = SimpleNamespace(send=AsyncMock(return_value=Reply(200, body)))
    head = msgspec.convert({"metadata": {"name": "head"}, "spec": {"containers": []}}, Pod)
    return asyncio.run(RayClient(relay=relay, fence=lambda: None).serve_details(PodEndpoint(head, 8265)))


def _unique_keys(count):
    text = bytearray(b"{")
    for number in range(count):
        text += b'"%x":300,' % number
    return bytes(text + b'"":0}')


COSTLIEST_REPLIES = {
    "empty objects": lambda count: b"{}," * count + b"0",
    "nested objects": lambda count: b'{"a":{"a":{"a":300}}},' * count + b"0",
    "nested lists": lambda count: b"[[[300]]]," * count + b"0",
    "numbers": lambda count: b"300," * count + b"0",
    "strings": lambda count: '"\N{FIRE}",'.encode() * count + b"0",
    "keys": _unique_keys,
    "one string": lambda count: b'"\\n%s\\ud83d\\udd25"' % (b"x" * min(count, 32 * MIB - 100)),
}


def costliest_reply(shape):
    """Return how far the process grows for the largest reply of this shape that is still decoded."""
    before, count = _resident(), 100_000
    while count < 32 * MIB and _is_decoded(COSTLIEST_REPLIES[shape](count * 5 // 4)):
        count = count * 5 // 4
    while count < 32 * MIB and _is_decoded(COSTLIEST_REPLIES[shape](count * 103 // 100)):
        count = count * 103 // 100
    details = _ask(
        b'{"applications":{"a":{"deployed_app_config":{"a":[%s]}}}}' % COSTLIEST_REPLIES[shape](count)
    )
    assert details.deployed_hash
    return {"mib": round((_resident() - before) / MIB)}


def _is_decoded(text):
    try:
        check_decoding_cost(text)
    except RayError:
        return False
    return True


def _resident():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def measure(work):
    seconds = []
    for _ in range(3):
        began = time.process_time()
        work()
        seconds.append(time.process_time() - began)
    tracemalloc.start()
    work()
    return {"seconds": round(min(seconds), 4), "mib": round(tracemalloc.get_traced_memory()[1] / MIB, 2)}


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_AS, (MOST_MEMORY, MOST_MEMORY))
    resource.setrlimit(resource.RLIMIT_CPU, (MOST_CPU_SECONDS, MOST_CPU_SECONDS))
    name, size = sys.argv[1:]
    print(json.dumps(costliest_reply(size) if name == "costliest" else measure(globals()[name](int(size)))))

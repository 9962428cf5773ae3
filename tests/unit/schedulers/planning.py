"""Runs a whole reconcile as `plan` does, on objects that are given as manifests."""

import asyncio
import random

import msgspec

from controller_runtime.patches import apply_merge_patch
from ray_operator.controllers.definition import Dependencies
from ray_operator.controllers.rayjob.submitter import submitter_job
from ray_operator.controllers.registry import CONTROLLERS
from ray_operator.kube import kinds
from ray_operator.plan.dry_run import forecast_live
from ray_operator.plan.dry_run_client import DryRunClient
from ray_operator.reconcile.optional_kinds import OptionalKinds
from ray_operator.reconcile.plan import Create, Delete, Patch, target_name
from ray_operator.resources.claims import CLAIM
from ray_operator.resources.network_policies import NETWORK_POLICY
from ray_operator.resources.route import ROUTE
from ray_operator.resources.schedulers import scheduler_plugins, volcano
from ray_operator.settings import Settings
from tests.support.manifests import merged, ray_job

GANG = {"ray.io/gang-scheduling-enabled": "true"}
_KINDS = {
    (kind.api_version, kind.name): kind
    for kind in (
        *(kinds.RAY_CLUSTER, kinds.RAY_JOB, kinds.POD, kinds.SERVICE, kinds.INGRESS, ROUTE),
        *(kinds.SERVICE_ACCOUNT, kinds.ROLE, kinds.ROLE_BINDING, kinds.SECRET, CLAIM, NETWORK_POLICY),
        *(each.SCHEDULER.pod_group.kind for each in (volcano, scheduler_plugins)),
    )
}


class Namespace:
    """Holds one Ray resource and its objects, and applies what each reconcile would write to them."""

    def __init__(self, resource, namespace="ns", **settings):
        self.settings = settings
        self.resource = merged(
            resource, {"metadata": {"namespace": namespace, "uid": "uid", "generation": 1}}
        )
        self.objects = {}
        self.optional_kinds = OptionalKinds()

    def add(self, obj):
        metadata = {"namespace": self.resource["metadata"]["namespace"], "uid": obj["metadata"]["name"]}
        self.objects[obj["kind"], obj["metadata"]["name"]] = merged(obj, {"metadata": metadata})

    def all(self, kind):
        return [obj for (each, _), obj in self.objects.items() if each == kind]

    def one(self, kind):
        [obj] = self.all(kind)
        return obj

    def edit(self, **changes):
        self.resource = merged(self.resource, changes)

    def label(self, labels):
        self.resource = apply_merge_patch(self.resource, {"metadata": {"labels": labels}})

    def run_pods(self):
        for pod in self.all("Pod"):
            pod["status"] = {"phase": "Running"}

    def reconcile(self):
        """Returns the forecast. The resource keeps no status and no state from it."""
        kind, resource = decoded(self.resource)
        definition = next(each for each in CONTROLLERS if each.kind is kind)
        client = DryRunClient(None, [(kind, resource), *map(decoded, self.objects.values())])
        dependencies = Dependencies(Settings(**self.settings), None, random.Random(0), self.optional_kinds)
        forecast = asyncio.run(forecast_live(definition, resource, client, dependencies))
        for action in forecast.actions:
            key = (action.kind.name, target_name(action))
            if isinstance(action, Create):
                self.add(action.manifest)
            elif isinstance(action, Delete):
                del self.objects[key]
            elif isinstance(action, Patch) and action.kind is not kind:
                self.objects[key] = apply_merge_patch(self.objects[key], action.patch)
        return forecast


def writes(forecast, kind):
    return [type(action).__name__ for action in forecast.actions if action.kind.name == kind]


def reasons(forecast):
    return [blocker.reason for blocker in forecast.blockers]


def decoded(obj):
    kind = _KINDS[obj["apiVersion"], obj["kind"]]
    return kind, kind.decode(msgspec.json.encode(obj))


def initializing(scheduler, labels=None, **fields):
    """Returns the namespace of a RayJob whose cluster and Pods have just been created."""
    space = Namespace(ray_job(labels={**GANG, **(labels or {})}, **fields), batch_scheduler=scheduler)
    space.reconcile()
    [cluster] = space.all("RayCluster")
    name = cluster["metadata"]["name"]
    space.edit(status={"jobDeploymentStatus": "Initializing", "rayClusterName": name, "jobId": "id"})
    inner = Namespace(cluster, batch_scheduler=scheduler)
    inner.resource["metadata"]["uid"] = name
    inner.reconcile()
    for obj in inner.objects.values():
        space.add(obj)
    return space


def submitter(space, cluster=None):
    job, cluster = decoded(space.resource)[1], decoded(cluster or space.one("RayCluster"))[1]
    return submitter_job(job, cluster, Settings(**space.settings), dashboard="a:1", session="")["spec"][
        "template"
    ]

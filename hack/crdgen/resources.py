"""The CustomResourceDefinitions: names, versions and the columns of `kubectl get`."""

import json
from dataclasses import dataclass

import msgspec

from hack.crdgen.embedded import Definitions
from hack.crdgen.structs import struct_schema
from hack.crdgen.types_only import AbridgingDefinitions, ShallowDefinitions, types_only
from ray_api import API_VERSION, GROUP, VERSION, raycluster, raycronjob, rayjob, rayservice
from ray_api.meta import Json

# `kubectl apply` keeps the manifest in an annotation, and annotations may have 262,144 bytes in all. The rest
# is left for the labels and annotations that Helm, Kustomize or Argo CD add.
_MAX_BYTES = 260_000
# No type in a Pod template is nested deeper.
_DEEPEST = 8


@dataclass(frozen=True)
class Resource:
    struct: type[msgspec.Struct]
    plural: str
    columns: tuple[Json, ...]
    serves_v1alpha1: bool = True
    is_awaited: bool = True


def _column(name: str, path: str, kind: str = "string", *, wide: bool = False) -> Json:
    return {"name": name, "type": kind, "jsonPath": path} | ({"priority": 1} if wide else {})


_UP_TO_DATE = (
    _column("up-to-date", '.status.conditions[?(@.type=="UpToDate")].status'),
    _column("up-to-date reason", '.status.conditions[?(@.type=="UpToDate")].reason', wide=True),
    _column("spec", '.status.conditions[?(@.type=="Accepted")].reason', wide=True),
)
# Last, so that scripts which count KubeRay's columns keep working.
_READINESS = (
    _column("ready", '.status.conditions[?(@.type=="Ready")].status'),
    _column("reason", '.status.conditions[?(@.type=="Ready")].reason', wide=True),
    *_UP_TO_DATE,
)

RESOURCES = (
    Resource(
        raycluster.RayCluster,
        raycluster.PLURAL,
        (
            _column("desired workers", ".status.desiredWorkerReplicas", "integer"),
            _column("available workers", ".status.availableWorkerReplicas", "integer"),
            _column("cpus", ".status.desiredCPU"),
            _column("memory", ".status.desiredMemory"),
            _column("gpus", ".status.desiredGPU"),
            _column("tpus", ".status.desiredTPU", wide=True),
            _column("status", ".status.state"),
            _column("age", ".metadata.creationTimestamp", "date"),
            _column("head pod IP", ".status.head.podIP", wide=True),
            _column("head service IP", ".status.head.serviceIP", wide=True),
            *_READINESS,
        ),
    ),
    Resource(
        rayservice.RayService,
        rayservice.PLURAL,
        (
            _column("service status", ".status.serviceStatus"),
            _column("num serve endpoints", ".status.numServeEndpoints"),
            *_READINESS,
        ),
    ),
    Resource(
        rayjob.RayJob,
        rayjob.PLURAL,
        (
            _column("job status", ".status.jobStatus"),
            _column("deployment status", ".status.jobDeploymentStatus"),
            _column("ray cluster name", ".status.rayClusterName"),
            _column("start time", ".status.startTime"),
            _column("end time", ".status.endTime"),
            _column("age", ".metadata.creationTimestamp", "date"),
            _column("reason", ".status.reason", wide=True),
            *_UP_TO_DATE,
        ),
    ),
    Resource(
        raycronjob.RayCronJob,
        raycronjob.PLURAL,
        (
            _column("schedule", ".spec.schedule"),
            _column("timezone", ".spec.timeZone"),
            _column("last schedule", ".status.lastScheduleTime", "date"),
            _column("age", ".metadata.creationTimestamp", "date"),
            _column("suspend", ".spec.suspend", "boolean"),
            # As a date, kubectl would show a time in the future as invalid.
            _column("next schedule", ".status.nextScheduleTime"),
            _column("accepted", '.status.conditions[?(@.type=="Accepted")].status'),
            _column("reason", '.status.conditions[?(@.type=="Accepted")].reason', wide=True),
        ),
        serves_v1alpha1=False,
        is_awaited=False,
    ),
)


def _version(resource: Resource, name: str, schema: Json) -> Json:
    return {
        "name": name,
        "served": True,
        "storage": name == VERSION,
        "subresources": {"status": {}},
        "additionalPrinterColumns": list(resource.columns),
        "schema": {"openAPIV3Schema": schema},
    }


def crd(resource: Resource, definitions: Definitions) -> Json:
    """Returns the CRD, with as deep a schema for v1alpha1 and for abridged fields as fits."""
    for depth in range(_DEEPEST, 0, -1):
        current = _version(resource, VERSION, _schema(resource, AbridgingDefinitions(definitions, depth)))
        deprecated = [_deprecated_version(resource, definitions, depth)] if resource.serves_v1alpha1 else []
        manifest = _manifest(resource, [current, *deprecated])
        if len(json.dumps(manifest, separators=(",", ":"))) <= _MAX_BYTES:
            return manifest
    raise ValueError(f"the CRD of {resource.plural} is over {_MAX_BYTES} bytes; shorten its descriptions")


def _schema(resource: Resource, definitions: Definitions) -> Json:
    # The top level requires nothing: a resource without a spec is stored, and the operator reports it.
    fields = struct_schema(resource.struct, definitions)["properties"]
    if resource.is_awaited:
        # Helm and Flux take a resource without an observed generation for ready, until its first status.
        fields["status"] |= {"default": {"observedGeneration": 0}}
    return {
        "description": resource.struct.__doc__,
        "type": "object",
        "properties": {"apiVersion": {"type": "string"}, "kind": {"type": "string"}} | fields,
    }


def _deprecated_version(resource: Resource, definitions: Definitions, depth: int) -> Json:
    schema = types_only(_schema(resource, ShallowDefinitions(definitions, depth)))
    return _version(resource, "v1alpha1", schema) | {
        "deprecated": True,
        "deprecationWarning": f"{GROUP}/v1alpha1 is deprecated: write {API_VERSION}",
    }


def _manifest(resource: Resource, versions: list[Json]) -> Json:
    kind = resource.struct.__name__
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{resource.plural}.{GROUP}"},
        "spec": {
            "group": GROUP,
            "scope": "Namespaced",
            "names": {
                "kind": kind,
                "listKind": f"{kind}List",
                "plural": resource.plural,
                "singular": kind.lower(),
                "categories": ["all"],
            },
            "versions": versions,
        },
    }

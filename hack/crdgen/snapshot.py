"""Refreshes kubernetes.json, the part of Kubernetes' OpenAPI document that the CRDs embed.

The snapshot is committed so that generating needs no network and no API server. To move to another release,
run `python -m hack.crdgen.snapshot VERSION DIR` with its source tree, then `python -m hack.crdgen`.
`go mod download -json k8s.io/kubernetes@VERSION` fetches such a tree and prints its directory.
"""

import argparse
import json
from pathlib import Path
from typing import Any

from hack.crdgen.embedded import SNAPSHOT, Definitions
from hack.crdgen.resources import RESOURCES, crd
from ray_api.meta import Json

_DOCUMENTS = ("api__v1_openapi.json", "apis__networking.k8s.io__v1_openapi.json")
_UNUSED = {
    "description",
    "x-kubernetes-group-version-kind",
    "x-kubernetes-patch-merge-key",
    "x-kubernetes-patch-strategy",
    "x-kubernetes-unions",
}


def _trim(schema: Json) -> Json:
    trimmed = {key: value for key, value in schema.items() if key not in _UNUSED}
    if "allOf" in trimmed:
        (reference,) = trimmed.pop("allOf")
        trimmed |= reference
    if "$ref" in trimmed:
        trimmed["$ref"] = trimmed["$ref"].rpartition("/")[2]
    if "properties" in trimmed:
        trimmed["properties"] = {name: _trim(child) for name, child in trimmed["properties"].items()}
    for key in ("items", "additionalProperties"):
        if key in trimmed:
            trimmed[key] = _trim(trimmed[key])
    return trimmed


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m hack.crdgen.snapshot", description=__doc__)
    parser.add_argument("version", help="the Kubernetes release, such as v1.37.3")
    parser.add_argument("source", type=Path, help="its source tree")
    arguments = parser.parse_args()

    schemas: dict[str, Any] = {}
    for name in _DOCUMENTS:
        try:
            document = json.loads((arguments.source / "api/openapi-spec/v3" / name).read_bytes())
        except OSError as error:
            parser.error(f"{arguments.source} is not a Kubernetes source tree: {error}")
        schemas |= {name: _trim(schema) for name, schema in document["components"]["schemas"].items()}

    definitions = Definitions(schemas)
    for resource in RESOURCES:
        crd(resource, definitions)
    source = f"Kubernetes {arguments.version}, api/openapi-spec/v3 (The Kubernetes Authors, Apache-2.0)"
    # One definition to a line, so that a diff shows which types a release changed.
    lines = [f"  {json.dumps(n)}: {json.dumps(schemas[n], sort_keys=True)}" for n in sorted(definitions.used)]
    body = ",\n".join(lines)
    SNAPSHOT.write_text(f'{{"source": {json.dumps(source)}, "definitions": {{\n{body}\n}}}}\n', "utf-8")


if __name__ == "__main__":
    main()

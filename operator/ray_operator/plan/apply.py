"""Finds what `kubectl apply` would store for a manifest, without storing it."""

import re
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from controller_runtime.errors import ApiError
from controller_runtime.objects import Kind
from controller_runtime.patches import apply_merge_patch
from ray_api.annotations import LAST_APPLIED
from ray_api.meta import Json
from ray_operator.plan.admission import admit
from ray_operator.plan.manifests import PLACEHOLDER_UID
from ray_operator.plan.reader import Reader

# Admission also answers 403, but only authorization words it like this.
_NOT_PERMITTED = re.compile(r'is forbidden: User ".*" cannot (patch|create) resource ')
_UNCHECKED = "so the API server did not check it, and admission webhooks and policies are left out"
_SET_BY_THE_SERVER = ("resourceVersion", "uid", "generation", "creationTimestamp", "managedFields")


class Applied(NamedTuple):
    before: Json | None
    after: Json
    notes: list[str]

    @property
    def operation(self) -> str:
        if self.before is None:
            return "create"
        return "none" if _given(self.before) == _given(self.after) else "update"


async def dry_run(reader: Reader, kind: Kind[Any], manifest: Json, namespace: str) -> Applied:
    """Returns what `kubectl apply` would store. Raises ApiError if the API server would refuse it."""
    name, notes = manifest["metadata"].get("name"), []
    before = await reader.get(kind.path(namespace, name)) if name else None
    wanted = {key: value for key, value in manifest.items() if key != "status"}
    wanted |= {"apiVersion": kind.api_version, "metadata": manifest["metadata"] | {"namespace": namespace}}
    if before is None:
        wanted["metadata"] = _without_servers_fields(wanted["metadata"])
        method, path, body = "POST", kind.path(namespace), wanted
    else:
        last = _last_applied(before)
        if last is None:
            notes.append("kubectl apply did not create it, so what the file leaves out stays as it is")
        method, path, body = "PATCH", kind.path(namespace, name), three_way_patch(last or {}, wanted)
    try:
        return Applied(before, await reader.dry_run(method, path, body), notes)
    except ApiError as error:
        if error.status == 403 and _NOT_PERMITTED.search(str(error)):
            notes.append(f"you may not {'patch' if before else 'create'} it, {_UNCHECKED}")
        elif error.not_found and before is None:
            notes.append(f"namespace {namespace} does not exist yet, {_UNCHECKED}")
        else:
            raise
    return Applied(before, _stored(kind, before, body), notes)


def three_way_patch(last: Json, wanted: Json) -> Json:
    """Returns kubectl's merge patch for a custom resource: all of `wanted`, less what only `last` had."""
    patch: Json = dict.fromkeys(last.keys() - wanted.keys())
    for key, value in wanted.items():
        old = last.get(key)
        both = isinstance(value, dict) and isinstance(old, dict)
        patch[key] = three_way_patch(last[key], value) if both else value
    # kubectl always writes its own annotation, so it never removes the whole map with those of others.
    if "metadata" in last and isinstance(metadata := patch.get("metadata"), dict):
        had = last["metadata"].get("annotations") if isinstance(last["metadata"], dict) else None
        if metadata.get("annotations", {}) is None:
            metadata["annotations"] = dict.fromkeys(had or ()) if isinstance(had, dict) else {}
    return patch


def _last_applied(live: Json) -> Json | None:
    with suppress(msgspec.DecodeError, RecursionError):
        text = (live["metadata"].get("annotations") or {}).get(LAST_APPLIED, "")
        return msgspec.json.decode(text, type=Json)
    return None


def _stored(kind: Kind[Any], before: Json | None, body: Json) -> Json:
    """Returns what the API server would store if nothing but the CRD had a say."""
    merged = apply_merge_patch(before or {}, body)
    merged["spec"] = admit(merged, kind.plural)[0]["spec"]
    old = before["metadata"] if before else {"uid": PLACEHOLDER_UID, "generation": 0}
    metadata = merged["metadata"] | {key: old[key] for key in _SET_BY_THE_SERVER if key in old}
    metadata["generation"] += merged["spec"] != (before or {}).get("spec")
    metadata["name"] = metadata.get("name") or f"{metadata['generateName']}xxxxx"
    return merged | {"metadata": metadata}


def _without_servers_fields(metadata: Json) -> Json:
    return {key: value for key, value in metadata.items() if key not in _SET_BY_THE_SERVER}


def _given(obj: Json) -> tuple[Any, ...]:
    metadata = obj["metadata"]
    annotations = {k: v for k, v in (metadata.get("annotations") or {}).items() if k != LAST_APPLIED}
    return obj.get("spec"), metadata.get("labels") or {}, annotations

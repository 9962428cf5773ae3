"""`ray-operator plan -f FILE --live`: shows what applying the files would do to the running resources."""

import random
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import msgspec

from controller_runtime.client import Client
from controller_runtime.errors import ApiError
from controller_runtime.ledger import Ledger
from ray_api import API_VERSION
from ray_api.meta import Json
from ray_operator.controllers.definition import Dependencies
from ray_operator.controllers.registry import CONTROLLERS
from ray_operator.kube import kinds
from ray_operator.plan import apply, live
from ray_operator.plan.edit import Edit, EditForecaster
from ray_operator.plan.file_check import FileCheck, Valid
from ray_operator.plan.output import show
from ray_operator.plan.reader import Reader
from ray_operator.plan.report import Line
from ray_operator.rayclient.client import RayClient
from ray_operator.reconcile.optional_kinds import OptionalKinds
from ray_operator.reconcile.wording import count
from ray_operator.settings import Settings

_KINDS = {each.kind.name: each.kind for each in CONTROLLERS}
_CREATES = {"RayCronJob": kinds.RAY_JOB.name}


class Placed(NamedTuple):
    manifest: Json
    namespace: str

    @property
    def subject(self) -> str:
        metadata = self.manifest["metadata"]
        return f"{self.manifest['kind']} {self.namespace}/{metadata.get('name') or metadata['generateName']}"


def place(check: FileCheck, found: Sequence[Valid], *, given: str | None, default: str) -> list[Placed]:
    """Gives each manifest its namespace as kubectl does. Of two for one resource, the later one is kept."""
    placed: dict[str, Placed] = {}
    for manifest, _ in found:
        each = Placed(manifest, manifest["metadata"].get("namespace") or given or default)
        if given and each.namespace != given:
            check.error(f"{each.subject}: is not in namespace {given}; leave out --namespace, or change it")
        else:
            placed[each.subject if manifest["metadata"].get("name") else str(len(placed))] = each
    return list(placed.values())


async def edits(
    reader: Reader,
    ray: RayClient,
    check: FileCheck,
    placed: Sequence[Placed],
    settings: Settings,
    feature_gates: Sequence[tuple[str, bool]] = (),
) -> list[Edit]:
    """Returns what applying each manifest would do, the disruptive ones first. Refusals go to `check`."""
    served, found = await reader.api.served(API_VERSION), []
    results = await live.in_turns(partial(_dry_run, reader, served, each) for each in placed)
    for each, result in zip(placed, results, strict=True):
        if isinstance(result, Edit):
            found.append(result)
        else:
            check.error(f"{each.subject}: {result}")
    if not found:
        return []
    namespaces, names = sorted({each.namespace for each in found}), {each.kind.name for each in found}
    needed = {kinds.RAY_CLUSTER.name, *names, *(_CREATES[name] for name in names & _CREATES.keys())}
    controllers = await live.controllers(reader, namespaces, feature_gates, only=needed)
    client = Client(reader.api, await live.snapshot(reader, namespaces, controllers), Ledger())
    dependencies = Dependencies(settings, ray, random.Random(), OptionalKinds(reader.api))
    await EditForecaster(reader, client, controllers, dependencies).fill_in(found)
    return sorted(found, key=lambda each: (not each.disruptive, not each.exceeds_quota))


async def _dry_run(reader: Reader, served: set[str], placed: Placed) -> Edit | str:
    """Returns the edit, or why it is refused."""
    kind = _KINDS[placed.manifest["kind"]]
    if kind.plural not in served:
        return "the cluster has no CRD for it; apply `ray-operator crds` first"
    try:
        return Edit(kind=kind, applied=await apply.dry_run(reader, kind, *placed))
    except ApiError as error:
        return f"the API server refuses it: {error}"


def show_text(found: Sequence[Edit], check: FileCheck) -> None:
    for edit in found:
        own, *others = edit.forecasts
        lines = [
            *(Line("disrupt" if each.disruptive else "effect", each.message) for each in edit.effects),
            *own.lines(),
        ]
        show(own.subject)
        for line in (*(lines or [_nothing(edit)]), *(Line("note", note) for note in _notes(edit))):
            show(str(line))
        for forecast in filter(lambda each: each.lines(), others):
            show(f"  {forecast.subject}")
            for line in forecast.lines():
                show(f"  {line}")
    parts = [
        f"{sum(each.disruptive for each in found)} would be disrupted",
        f"{sum(each.exceeds_quota for each in found)} would exceed a quota",
        f"{sum(not each.accepted for each in found)} would not be accepted",
    ]
    skipped = f"; {count(check.skipped, 'other object')} skipped" if check.skipped else ""
    failed = f"; {count(len(check.errors), 'error')}" if check.errors else ""
    show(count(len(found), "Ray resource") + (f": {', '.join(parts)}" if found else "") + skipped + failed)


def show_json(found: Sequence[Edit], check: FileCheck) -> None:
    document = {
        "disruptive": any(each.disruptive for each in found),
        "exceedsQuota": any(each.exceeds_quota for each in found),
        "resources": [_as_json(each) for each in found],
        "errors": check.errors,
        "warnings": check.warnings,
    }
    print(msgspec.json.format(msgspec.json.encode(document)).decode())


def _as_json(edit: Edit) -> Json:
    return {
        "kind": edit.kind.name,
        "namespace": edit.namespace,
        "name": edit.name,
        "operation": edit.applied.operation,
        "accepted": edit.accepted,
        "disruptive": edit.disruptive,
        "exceedsQuota": edit.exceeds_quota,
        "effects": [
            {"type": each.type, "disruptive": each.disruptive, "message": each.message, **each.details}
            for each in edit.effects
        ],
        "steps": [
            {"resource": forecast.subject, "action": line.word, "message": line.text}
            for forecast in edit.forecasts
            for line in forecast.lines()
        ],
        "notes": _notes(edit),
    }


def _nothing(edit: Edit) -> Line:
    if edit.applied.operation == "none":
        return Line("keep", "everything as it is; the file changes nothing")
    return Line("keep", "everything that runs as it is")


def _notes(edit: Edit) -> list[str]:
    return list(dict.fromkeys(edit.applied.notes))

"""What the operator would do about one resource, and the lines that `plan` prints for it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from controller_runtime.objects import Kind, Object
from ray_api.conditions import UNSUPPORTED
from ray_api.meta import Json
from ray_api.problems import Problem
from ray_operator.kube import kinds
from ray_operator.reconcile.plan import (
    Action,
    Blocker,
    Create,
    Delete,
    Patch,
    Step,
    target_name,
)
from ray_operator.reconcile.wording import count, listing


@dataclass(kw_only=True)
class Forecast:
    subject: str
    steps: list[Step] = field(default_factory=list)
    sends: Sequence[str] = ()
    """What would be sent to Ray, in words."""
    blockers: list[Blocker] = field(default_factory=list)
    problems: Sequence[Problem] = ()
    remarks: list[str] = field(default_factory=list)

    @property
    def actions(self) -> list[Action]:
        return [action for step in self.steps for action in step.actions]

    @property
    def deletes_pods(self) -> bool:
        return any(map(_deletes_pods, self.actions))

    def manifests(self) -> list[Json]:
        """Return the objects that would be created.

        A Secret's values are replaced by a placeholder that no API server accepts.
        """
        return [
            {**each.manifest, "data": dict.fromkeys(each.manifest["data"], "<generated>")}
            if each.kind is kinds.SECRET
            else each.manifest
            for each in self.actions
            if isinstance(each, Create)
        ]

    def lines(self) -> list["Line"]:
        """Returns the lines to print. Those that delete Pods come first."""
        steps = sorted(self.steps, key=lambda step: not any(map(_deletes_pods, step.actions)))
        return [
            *(line for step in steps for line in _described(step)),
            *(Line("send", what) for what in self.sends),
            *(
                Line("unsupported" if each.reason == UNSUPPORTED else "invalid", str(each))
                for each in self.problems
            ),
            *(Line("report", blocker.text) for blocker in self.blockers),
            *(Line("note", remark) for remark in self.remarks),
        ]


class Line(NamedTuple):
    word: str
    text: str

    def __str__(self) -> str:
        return f"  {self.word:<7} {self.text}"


def subject_of(kind: Kind[Any], obj: Object) -> str:
    return f"{kind.name} {obj.metadata.namespace}/{obj.metadata.name}"


def left_alone(kind: Kind[Any], resource: Any) -> Forecast:
    remark = f"it is left alone, since spec.managedBy is {resource.spec.managed_by}"
    return Forecast(subject=subject_of(kind, resource), remarks=[remark])


def _deletes_pods(action: Action) -> bool:
    return isinstance(action, Delete) and action.kind in (kinds.POD, kinds.RAY_CLUSTER, kinds.RAY_JOB)


def _described(step: Step) -> Iterator[Line]:
    why = f": {step.why}" if step.why else ""
    new_pods = [each for each in step.actions if isinstance(each, Create) and each.kind is kinds.POD]
    if len(new_pods) > 1:
        yield Line(
            "create", f"{count(len(new_pods), 'Pod')}, {listing([*map(target_name, new_pods)], 2)}{why}"
        )
        return
    for action in step.actions:
        what = f"{action.kind.name} {target_name(action)}"
        match action:
            case Create():
                yield Line("create", what + why)
            case Patch():
                # Show only field names, because a value may be a password.
                yield Line("change", f"{what} ({listing([*_paths(action.patch)], 6)}){why}")
            case Delete():
                yield Line(
                    "delete", what + (" and its Pods" if action.kind is kinds.RAY_CLUSTER else "") + why
                )


def _paths(patch: Any, prefix: str = "") -> Iterator[str]:
    for key, value in patch.items():
        path = f"{prefix}[{key}]" if "." in key or "/" in key else f"{prefix}.{key}".lstrip(".")
        if isinstance(value, dict) and value:
            yield from _paths(value, path)
        else:
            yield f"-{path}" if value is None else path

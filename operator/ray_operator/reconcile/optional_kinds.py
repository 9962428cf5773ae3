"""Says whether a kind that only some resources need can be used, and starts to watch it at first need."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import msgspec

from controller_runtime.api import Api
from controller_runtime.cache import Cache
from controller_runtime.controller import Mapper
from controller_runtime.errors import RequestError
from controller_runtime.objects import Kind
from controller_runtime.reconcile import Context

RECHECK_SECONDS = 10.0
"""How soon to reconcile a resource that waits for a CRD or a permission."""

_REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"


class _Answer(NamedTuple):
    problem: str | None
    expires: float


class OptionalKinds:
    """Without `api`, every kind is available. Without `cache`, as in `plan`, only CRDs are checked."""

    def __init__(
        self, api: Api | None = None, cache: Cache | None = None, *, all_namespaces: bool = True
    ) -> None:
        self._api = api
        self._cache = cache
        self._all_namespaces = all_namespaces
        self._answers: dict[tuple[Kind[Any], str], _Answer] = {}

    async def unavailable(
        self, context: Context, kinds: Sequence[Kind[Any]], namespace: str, mapper: Mapper | None = None
    ) -> str | None:
        """Returns the missing CRD or permission with its remedy, or None if the client can use all `kinds`.

        They must be declared `optional`. From now on their changes reconcile the resources that `mapper`
        returns, by default the controlling owner.
        """
        for kind in kinds:
            if problem := await self._problem(kind, namespace):
                return problem
        for kind in kinds:
            context.watch(kind, mapper)
        return None

    async def _problem(self, kind: Kind[Any], namespace: str) -> str | None:
        if self._api is None:
            return None
        now, known = asyncio.get_running_loop().time(), self._answers.get((kind, namespace))
        # A watch that works shows that the kind is still there. A refused write is reported by its step.
        is_watched = self._cache is not None and self._cache.informer(kind, namespace) is not None
        if known and (now < known.expires or (is_watched and not known.problem)):
            return known.problem
        try:
            problem = await why_unusable(self._api, kind, self._needed_rights(namespace))
        except RequestError:
            return known.problem if known else None  # If the outage lasts, the caller's own read reports it.
        self._answers[kind, namespace] = _Answer(problem, now + RECHECK_SECONDS / 2)
        return problem

    def _needed_rights(self, namespace: str) -> dict[str, str]:
        if self._cache is None:
            return {}
        watched = "" if self._all_namespaces else namespace
        return {"list": watched, "watch": watched} | dict.fromkeys(("create", "patch", "delete"), namespace)


async def why_unusable(api: Api, kind: Kind[Any], rights: Mapping[str, str]) -> str | None:
    """Returns the missing CRD or permission with its remedy, or None.

    `rights` has the namespace in which each verb is needed, or "" for all. Raises RequestError.
    """
    resource = f"{kind.plural}.{kind.group}".rstrip(".")
    if kind.group and kind.plural not in await api.served(kind.api_version):
        return f"the cluster has no CRD for {resource} that serves {kind.api_version}; install it"
    allowed = await asyncio.gather(*(_may(api, verb, kind, scope) for verb, scope in rights.items()))
    if refused := [verb for verb, may in zip(rights, allowed, strict=True) if not may]:
        return f"the operator may not {', '.join(refused)} {resource}; grant that in its RBAC role"
    return None


async def _may(api: Api, verb: str, kind: Kind[Any], namespace: str) -> bool:
    wanted = {"verb": verb, "group": kind.group, "resource": kind.plural, "namespace": namespace}
    body = msgspec.json.encode({"spec": {"resourceAttributes": wanted}})
    reply = await api.transport.request("POST", _REVIEWS, body=body)
    return bool(msgspec.json.decode(reply)["status"].get("allowed"))

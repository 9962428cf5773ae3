"""Answers the API server's AdmissionReviews, at the paths that KubeRay uses."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from functools import partial
from pathlib import Path
from typing import TypeVar

import msgspec
from aiohttp import web

from controller_runtime import bodies, nesting, servers
from controller_runtime.serving_certificate import ServingCertificate
from ray_api import GROUP
from ray_api.meta import Json
from ray_api.problems import Problem
from ray_operator.reconcile.large_specs import on_thread
from ray_operator.reconcile.wording import count
from ray_operator.settings import Settings
from ray_operator.webhooks import review

log = logging.getLogger(__name__)

CERTIFICATE_FOLDER = "k8s-webhook-server/serving-certs"
"""Below the temporary directory, as in KubeRay."""

_PROBLEMS_SHOWN = 10
# A review holds an object twice, and the API server takes objects of up to 3 MiB.
_LARGE_REVIEW, _LARGEST_REVIEW = 128 * 2**10, 8 * bodies.MIB
_LARGE_REVIEWS_AT_ONCE = 4
_TOO_COSTLY = Problem("spec", "has too many values for the webhook to check; see the Accepted condition")

_Part = TypeVar("_Part")


class _Request(msgspec.Struct, rename="camel"):
    uid: str
    name: str = ""
    namespace: str = ""


class _Objects(msgspec.Struct, rename="camel"):
    object: Json | None = None
    old_object: Json | None = None


class _Review(msgspec.Struct):
    request: msgspec.Raw


def serving(
    address: str, temporary: str, settings: Settings, namespaces: Sequence[str]
) -> AbstractAsyncContextManager[None]:
    """Serve the webhooks. They need neither the lease nor the cache, so every replica answers."""
    webhooks = _Webhooks(settings, namespaces)
    routes = {
        f"/validate-ray-io-v1-{kind.lower()}": partial(webhooks.answer, kind) for kind in review.VALIDATORS
    }
    tls = ServingCertificate(Path(temporary, CERTIFICATE_FOLDER)).context()
    return servers.serving(address, routes, method="POST", tls=tls)


class _Webhooks:
    """Few large reviews are in memory at once, and a review that waits for the thread is not kept decoded."""

    def __init__(self, settings: Settings, namespaces: Sequence[str]) -> None:
        self._settings = settings
        self._namespaces = namespaces
        self._large_reviews = asyncio.Semaphore(_LARGE_REVIEWS_AT_ONCE)

    async def answer(self, kind: str, call: web.BaseRequest) -> web.Response:
        with bodies.buffer() as received:
            if await bodies.read_up_to(_LARGE_REVIEW, call.content, received):
                return await self._review(kind, received)
            async with self._large_reviews:
                if not await bodies.read_up_to(_LARGEST_REVIEW, call.content, received):
                    raise web.HTTPRequestEntityTooLarge(_LARGEST_REVIEW, len(received))
                return await self._review(kind, received)

    async def _review(self, kind: str, body: bytearray) -> web.Response:
        try:
            request = _decode(body, _Request)
        except (msgspec.DecodeError, UnicodeError) as error:
            return web.Response(status=400, text=f"the body is not an AdmissionReview: {error}")
        verdict = review.Verdict()
        try:
            # Another installation, with settings of its own, may watch the other namespaces.
            if not self._namespaces or request.namespace in self._namespaces:
                verdict = await self._judge(kind, body)
        except Exception:
            # A fault of ours must not block a write, whatever the webhook's failurePolicy is.
            log.exception(
                "could not validate %s %s/%s, so it was admitted", kind, request.namespace, request.name
            )
        response = _response(kind, request, verdict)
        return web.json_response(
            {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}
        )

    async def _judge(self, kind: str, body: bytearray) -> review.Verdict:
        def is_exempt() -> bool:
            objects = _decode(body, _Objects)
            return not objects.object or review.is_exempt(objects.object, objects.old_object)

        def judge() -> review.Verdict:
            objects = _decode(body, _Objects)
            return review.judge(kind, objects.object or {}, objects.old_object, self._settings)

        if bodies.is_too_costly(bytes(body)):
            return review.Verdict(warnings=[_TOO_COSTLY])
        return review.Verdict() if is_exempt() else await on_thread(judge)


def _decode(body: bytearray, part: type[_Part]) -> _Part:
    text = bytes(body)
    readable = nesting.cut_short(text) if nesting.is_too_deep(text) else text
    return msgspec.json.decode(msgspec.json.decode(readable, type=_Review).request, type=part)


def _response(kind: str, request: _Request, verdict: review.Verdict) -> Json:
    if not verdict.errors:
        warnings = [str(each) for each in verdict.warnings[:_PROBLEMS_SHOWN]]
        return {"uid": request.uid, "allowed": True, "warnings": warnings}
    shown, others = verdict.errors[:_PROBLEMS_SHOWN], len(verdict.errors) - _PROBLEMS_SHOWN
    more = f". It has {count(others, 'more error')}" if others > 0 else ""
    # kubectl prints the causes if there are any, and other clients print the message.
    causes = [{"reason": "FieldValueInvalid", "field": each.field, "message": each.message} for each in shown]
    status = {
        "code": 422,
        "reason": "Invalid",
        "message": f'{kind} "{request.name}" is invalid: {". ".join(map(str, shown))}{more}',
        "details": {"group": GROUP, "kind": kind, "name": request.name, "causes": causes},
    }
    return {"uid": request.uid, "allowed": False, "status": status}

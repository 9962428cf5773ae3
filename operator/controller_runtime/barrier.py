"""Finds a resourceVersion that follows all earlier writes to a kind, and that its watch is sure to reach.

Reading the server's version would not do. A quiet watch reaches that only through a bookmark, which takes
seconds, or minutes unless etcd reports its progress.
"""

import asyncio
import logging
import uuid
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any, NamedTuple

from controller_runtime.api import Api
from controller_runtime.errors import RequestError
from controller_runtime.objects import Kind, Object, PartialObject, key_of, version_of
from controller_runtime.transport import describe

log = logging.getLogger(__name__)

_OBJECTS_TRIED = 3
_SECONDS_FOR_EACH = 2.0


class Barrier(NamedTuple):
    """Adds `annotation` to one object for which `is_ours` is true, and removes it again."""

    annotation: str
    is_ours: Callable[[Object], bool]

    async def write(self, api: Api, kind: Kind[Any], objects: Iterable[Object]) -> int | None:
        """Return the version of that write, or None if no object took it."""
        whole = Kind(api_version=kind.api_version, name=kind.name, plural=kind.plural, type=PartialObject)

        async def annotate(obj: Object, value: str | None) -> Object:
            metadata = {"uid": obj.metadata.uid, "annotations": {self.annotation: value}}
            return await api.patch(whole, *key_of(obj), {"metadata": metadata})

        ours = (obj for obj in objects if self.is_ours(obj) and not obj.metadata.deletion_timestamp)
        for obj in list(islice(ours, _OBJECTS_TRIED)):
            value = uuid.uuid4().hex
            try:
                async with asyncio.timeout(_SECONDS_FOR_EACH):
                    # If a webhook drops the annotation, nothing is written and the version is an old one.
                    if (await annotate(obj, value)).metadata.annotations.get(self.annotation) == value:
                        return version_of(await annotate(obj, None))
            except (RequestError, TimeoutError) as error:
                log.info("could not annotate %s %s/%s: %s", kind.name, *key_of(obj), describe(error))
        return None

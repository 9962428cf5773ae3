"""Follow one kind in a background thread."""

import contextlib
import json
import threading

import requests


class Watch:
    """Records every change from entry to exit, across cut connections and API server restarts.

    `objects` maps UIDs to the objects that exist now. `events` holds the `(type, object)` pairs since
    entry. `on_event(type, object)` is also told of the objects found at entry; what it raises is
    raised at exit. Without `on_event`, a last list at exit adds the changes that were still on their way.
    """

    def __init__(self, kube, kind, selector, on_event):
        self.objects = {}
        self.events = []
        self._kube = kube
        self._kind = kind
        self._selector = selector
        self._on_event = on_event
        self._version = None
        self._response = None
        self._error = None
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name=f"watch {kind}", daemon=True)

    def __enter__(self):
        self._list()
        self.events.clear()
        self._thread.start()
        return self

    def __exit__(self, error_type, *_):
        self._stopping.set()
        while self._thread.is_alive():
            with contextlib.suppress(AttributeError, ValueError, RuntimeError, OSError):
                self._response.raw.shutdown()  # fails when no stream is open just now
            self._thread.join(0.05)
        if self._error:
            raise self._error
        if not self._on_event and error_type is None:
            self._list()

    def names(self, type_):
        """Return the names of the objects in the ADDED, MODIFIED or DELETED events so far."""
        return [obj["metadata"]["name"] for seen, obj in list(self.events) if seen == type_]

    def _run(self):
        while not self._stopping.is_set():
            try:
                if self._version is None:
                    self._list()
                self._follow()
            except (requests.RequestException, ValueError):
                self._stopping.wait(0.1)

    def _get(self, **params):
        url = self._kube.server + self._kube.path(self._kind)
        params["labelSelector"] = self._selector
        response = self._kube.session.get(url, params=params, stream=True, timeout=(10, 120))
        response.raise_for_status()
        return response

    def _list(self):
        listed = self._get().json()
        found = {
            item["metadata"]["uid"]: {"apiVersion": listed["apiVersion"], "kind": self._kind, **item}
            for item in listed["items"]
        }
        for uid in self.objects.keys() - found.keys():
            self._record("DELETED", self.objects[uid])
        for uid, obj in found.items():
            if obj != self.objects.get(uid):
                self._record("MODIFIED" if uid in self.objects else "ADDED", obj)
        self._version = listed["metadata"]["resourceVersion"]

    def _follow(self):
        self._response = self._get(watch="true", resourceVersion=self._version, allowWatchBookmarks="true")
        with self._response:
            for line in filter(None, self._response.iter_lines(chunk_size=None)):
                event = json.loads(line)
                if event["type"] == "ERROR":
                    self._version = None
                    return
                self._version = event["object"]["metadata"]["resourceVersion"]
                if event["type"] != "BOOKMARK":
                    self._record(event["type"], event["object"])

    def _record(self, type_, obj):
        # Readers in other threads iterate over `objects`, so it is replaced rather than changed.
        objects = {**self.objects, obj["metadata"]["uid"]: obj}
        if type_ == "DELETED":
            del objects[obj["metadata"]["uid"]]
        self.objects = objects
        self.events.append((type_, obj))
        if self._on_event:
            try:
                self._on_event(type_, obj)
            except Exception as error:
                self._error = self._error or error

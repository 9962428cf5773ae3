"""Runs as a job inside a retired Ray cluster, under the user's Python. The operator only reads its exit code.

It tells each Serve proxy to answer with `Connection: close`. A client then reconnects through the Service,
which leads to the new cluster, and no request is on the wire when a connection ends. Connections that stay
silent are closed afterwards, so that their clients find out before the Pod's address goes dead.

If no connection is left, it then watches Serve until the deletion delay ends, which is its last argument. It
exits with IDLE_EXIT_CODE if it saw no request in that time, and with 0 at the first request or doubt.

With `keep` in place of `close` as its first argument, it undoes that for a cluster that serves again. The
second argument says how often that has happened, so that a job which starts late undoes no later one's work.

It relies on Ray's and uvicorn's internals. Where they differ, the operator goes by Ray's gauges alone.
"""

from __future__ import annotations

import importlib
import sys
import time
from typing import Any

CLOSE = (b"connection", b"close")
# A client that sends a request within this time gets `Connection: close`, which cannot lose that request.
IDLE_GRACE_SECONDS = 20
CALL_TIMEOUT_SECONDS = 10
# Not 0, with which the job of earlier releases ends whether or not requests are in flight.
IDLE_EXIT_CODE = 100
# Even with no delay, a late request gets time to show itself. A long delay is left to the gauges.
SHORTEST_WATCH_SECONDS, LONGEST_WATCH_SECONDS = 3, 75
# How long the connection of a health check may stay open at the end of the watch.
PROBE_SECONDS = 2


def find_servers(proxy: Any) -> list[Any]:
    try:
        return [proxy._start_http_server_task.result()[1]]
    except (AttributeError, TypeError):
        # Older releases keep no reference to the server. This search pauses the proxy for a moment.
        server_type = sys.modules["uvicorn"].Server
        return [obj for obj in importlib.import_module("gc").get_objects() if type(obj) is server_type]


def add_close_header(proxy: Any, returns: int = 0) -> int:
    """Inside a proxy: make each response the last on its connection. Returns how many are open."""
    if not getattr(proxy, "_closing_servers", None) and returns >= getattr(proxy, "_returns", 0):
        servers = find_servers(proxy)
        if not servers:
            raise RuntimeError("this proxy does not serve through uvicorn")
        for server in servers:
            # uvicorn copies these into its default headers every second, and obeys the header itself.
            server.config.encoded_headers.append(CLOSE)
        proxy._closing_servers = servers
    proxy._returns = max(returns, getattr(proxy, "_returns", 0))
    return sum(len(server.server_state.connections) for server in proxy._closing_servers)


def remove_close_header(proxy: Any, returns: int) -> int:
    """Inside a proxy: keep connections open again. Returns how many servers had been closing them."""
    if returns <= getattr(proxy, "_returns", 0):
        return 0
    servers = getattr(proxy, "_closing_servers", [])
    for server in servers:
        server.config.encoded_headers.remove(CLOSE)
    proxy._closing_servers, proxy._returns = [], returns
    if hasattr(proxy.http_proxy, "_late_requests"):
        del proxy.http_proxy._late_requests, proxy.http_proxy._ongoing_requests_start
    return len(servers)


def close_idle(proxy: Any) -> int:
    """Inside a proxy: close the connections that are between requests. Returns how many."""
    idle = [
        connection
        for server in proxy._closing_servers
        for connection in list(server.server_state.connections)
        # A WebSocket has no `cycle`. A connection that has not been used yet may be a probe's.
        if getattr(getattr(connection, "cycle", None), "response_complete", False)
    ]
    for connection in idle:
        connection.loop.call_soon_threadsafe(connection.shutdown)
    return len(idle)


def count_requests(proxy: Any) -> int:
    """Inside a proxy: return the requests in flight and those begun since the first call, but no probes."""
    if proxy.grpc_proxy is not None:
        raise RuntimeError("the connections of gRPC clients cannot be counted")
    http = proxy.http_proxy
    if not hasattr(http, "_late_requests"):
        start = http._ongoing_requests_start

        def count_and_start(*args: Any, **kwargs: Any) -> Any:
            http._late_requests += 1
            return start(*args, **kwargs)

        http._late_requests, http._ongoing_requests_start = 0, count_and_start
    return int(http._late_requests + http._ongoing_requests)


def actor_names(details: dict[str, Any]) -> tuple[set[str], set[str]]:
    """Return the names of Serve's proxies and replicas. Raises if a request could be anywhere else."""
    replicas = set()
    for name, app in details["applications"].items():
        # Serve does not list the replicas of an application that is being built.
        if app["status"] != "RUNNING":
            raise RuntimeError(f"application {name} is not running")
        for deployment in app["deployments"].values():
            # Without a running replica, a call waits in its caller's handle.
            if not any(replica["state"] == "RUNNING" for replica in deployment["replicas"]):
                raise RuntimeError(f"a deployment of application {name} has no running replica")
            replicas |= {replica["actor_name"] for replica in deployment["replicas"]}
    return {proxy["actor_name"] for proxy in details["proxies"].values()}, replicas


def stays_idle(ray: Any, controller: Any, until: float) -> bool:
    """Return whether Serve shows no request from now until that time, and has no connection then.

    The proxies count every request. Calls through a handle are only sampled, twice a second.
    """

    def get(calls: Any) -> Any:
        return ray.get(calls, timeout=CALL_TIMEOUT_SECONDS)

    def in_proxies(function: Any) -> Any:
        return get([proxy.__ray_call__.remote(function) for proxy in proxies])

    def has_requests() -> bool:
        # A call through a handle passes no proxy.
        in_replicas = get([replica.get_num_ongoing_requests.remote() for replica in replicas])
        return any(in_replicas) or any(in_proxies(count_requests))

    def current_names() -> tuple[set[str], set[str]]:
        return actor_names(get(controller.get_serve_instance_details.remote()))

    names = current_names()
    proxies, replicas = ([ray.get_actor(name, namespace="serve") for name in each] for each in names)
    if not proxies or has_requests():
        return False
    print(f"Watching {len(proxies)} proxies and {len(replicas)} replicas.", flush=True)
    end = time.monotonic() + max(SHORTEST_WATCH_SECONDS, until - time.time())
    while (left := end - time.monotonic()) > -PROBE_SECONDS:
        time.sleep(min(0.5, max(0.1, left)))
        if time.monotonic() >= end and not any(in_proxies(add_close_header)):
            return current_names() == names and not has_requests()
        if has_requests():
            return False
    return False


def call_each(ray: Any, proxies: list[Any], function: Any, *arguments: Any) -> dict[Any, int]:
    """Return the answers of the proxies that gave one."""
    calls = {proxy.__ray_call__.remote(function, *arguments): proxy for proxy in proxies}
    answers = {}
    for call in ray.wait(list(calls), num_returns=len(calls), timeout=CALL_TIMEOUT_SECONDS)[0]:
        try:
            answers[calls[call]] = ray.get(call)
        except Exception as error:
            print(f"Skipping a proxy: {error}")
    return answers


def connect() -> tuple[Any, Any, list[Any]]:
    """Return Ray, Serve's controller and its proxies."""
    ray = importlib.import_module("ray")
    ray.init(address="auto", log_to_driver=False)
    controller = ray.get_actor("SERVE_CONTROLLER_ACTOR", namespace="serve")
    proxies = ray.get(controller.get_proxies.remote(), timeout=CALL_TIMEOUT_SECONDS)
    return ray, controller, list(proxies.values())


def keep(returns: int) -> None:
    ray, _, proxies = connect()
    reached = call_each(ray, proxies, remove_close_header, returns)
    print(f"Reached {len(reached)} of {len(proxies)} proxies. They keep connections open again.")
    if len(reached) < len(proxies):
        sys.exit(1)


def main(returns: int, until: float | None = None) -> None:
    ray, controller, proxies = connect()
    remaining = call_each(ray, proxies, add_close_header, returns)
    print(f"Reached {len(remaining)} of {len(proxies)} proxies, with {sum(remaining.values())} connections.")
    if not remaining:
        sys.exit(1)
    deadline = time.monotonic() + IDLE_GRACE_SECONDS
    while any(remaining.values()) and time.monotonic() < deadline:
        time.sleep(1)
        remaining = call_each(ray, list(remaining), add_close_header)
    closed = call_each(ray, list(remaining), close_idle)
    print(f"Closed {sum(closed.values())} idle connections.")
    if until is None or until - time.time() > LONGEST_WATCH_SECONDS:
        return
    try:
        all_closed = len(remaining) == len(proxies) and not any(remaining.values())
        idle = all_closed and stays_idle(ray, controller, until)
    except Exception as error:
        print(f"Cannot tell whether Serve is idle: {error!r}")
        return
    if idle:
        print(f"Serve is idle. Exit code {IDLE_EXIT_CODE} tells the operator so, and is not a failure.")
        sys.exit(IDLE_EXIT_CODE)
    print("Serve may still have clients.")


if __name__ == "__main__":
    if sys.argv[1] == "keep":
        keep(int(sys.argv[2]))
    else:
        main(int(sys.argv[2]), *map(float, sys.argv[3:]))

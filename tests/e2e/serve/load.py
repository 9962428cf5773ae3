"""Sends requests from inside the cluster, never retries one, and prints the totals so far every second.

Usage: load.py HOST KIND=COUNT... Each line is JSON: by kind, `answers` by text, `lost`, and `connections`.
"""

import collections
import http.client
import json
import select
import sys
import threading
import time

TIMEOUT_SECONDS = 15
# Whether a client keeps its connection, and its pause between requests.
KINDS = {"fresh": (False, 0.04), "keep-alive": (True, 0.04), "seldom": (True, 40)}


# A `paced` client starts a slow request at a steady rate, whether or not the earlier ones were answered.
PACED_PATH, PACED_INTERVAL = "/?seconds=3", 0.5


def paced_client(host, kind, totals, lock):
    def request():
        connection = http.client.HTTPConnection(host, 8000, timeout=TIMEOUT_SECONDS)
        count(totals, lock, True, *ask(connection, PACED_PATH))
        connection.close()

    while True:
        threading.Thread(target=request, daemon=True).start()
        time.sleep(PACED_INTERVAL)


def client(host, kind, totals, lock):
    keeps, pause = KINDS[kind]
    connection = http.client.HTTPConnection(host, 8000, timeout=TIMEOUT_SECONDS)
    while True:
        # Like any connection pool, the `seldom` client checks whether the server has closed the connection.
        if kind == "seldom" and connection.sock and select.select([connection.sock], [], [], 0)[0]:
            connection.close()
        connects = connection.sock is None
        answer, failure = ask(connection)
        if failure or not keeps:
            connection.close()
        count(totals, lock, connects, answer, failure)
        time.sleep(pause)


def count(totals, lock, connects, answer, failure):
    with lock:
        totals["connections"] += connects
        if failure:
            totals["lost"].append(f"{time.strftime('%H:%M:%S')} {failure}")
        else:
            totals["answers"][answer] += 1


def ask(connection, path="/"):
    step = "sending"
    try:
        connection.request("GET", path)
        step = "awaiting the reply"
        response = connection.getresponse()
        text = response.read().decode()
    except (OSError, http.client.HTTPException) as error:
        return None, f"{error!r} while {step}"
    return (text, None) if response.status == 200 else (None, f"{response.status} {text[:80]}")


def main(host, *counts):
    totals, lock = {}, threading.Lock()
    for kind, clients in (each.split("=") for each in counts):
        totals[kind] = {"answers": collections.Counter(), "lost": [], "connections": 0}
        target = paced_client if kind == "paced" else client
        for _ in range(int(clients)):
            threading.Thread(target=target, args=(host, kind, totals[kind], lock), daemon=True).start()
    while True:
        time.sleep(1)
        with lock:
            # The kubelet splits long lines, and the first few losses say enough.
            line = {k: t | {"lost": len(t["lost"]), "causes": t["lost"][:10]} for k, t in totals.items()}
            print(json.dumps(line), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

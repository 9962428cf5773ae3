"""Sends two requests a second on new connections and two on a kept one, and prints each reply as JSON.

Usage: timeline.py HOST. Like most clients, it keeps a connection that has answered with an error.
"""

import http.client
import json
import sys
import threading
import time

PAUSE_SECONDS, TIMEOUT_SECONDS = 0.5, 15


def client(host, kind, lock):
    connection = http.client.HTTPConnection(host, 8000, timeout=TIMEOUT_SECONDS)
    while True:
        reply = {"kind": kind, "sent": time.time(), "reused": connection.sock is not None}
        try:
            connection.request("GET", "/")
            response = connection.getresponse()
            reply |= {"status": response.status, "text": response.read().decode()[:80]}
        except (OSError, http.client.HTTPException) as error:
            reply |= {"status": None, "text": repr(error)}
        if kind == "fresh" or reply["status"] is None:
            connection.close()
        with lock:
            print(json.dumps(reply), flush=True)
        time.sleep(PAUSE_SECONDS)


if __name__ == "__main__":
    printing = threading.Lock()
    threading.Thread(target=client, args=(sys.argv[1], "fresh", printing), daemon=True).start()
    client(sys.argv[1], "keep-alive", printing)

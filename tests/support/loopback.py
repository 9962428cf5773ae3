"""Requests to a server on this machine."""

import requests


def fetch(port, path):
    """GET from a loopback port, whatever proxy the environment names."""
    with requests.Session() as session:
        session.trust_env = False
        return session.get(f"http://127.0.0.1:{port}{path}", timeout=10)

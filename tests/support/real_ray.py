"""The version of Ray that the end-to-end tests run: the one in $RAY, or else the samples' own."""

import base64
import os

import pytest
import yaml

from hack.local import images
from hack.paths import REPO
from ray_api.versions import at_least

RAY_VERSION = os.environ.get("RAY") or images.RAY_VERSION
RAY_IMAGE = f"rayproject/ray:{RAY_VERSION}"


def needs_ray(minimum, feature):
    """Return a mark that skips a test on a Ray that lacks the feature."""
    return pytest.mark.skipif(not at_least(RAY_VERSION, minimum), reason=f"{feature} needs Ray {minimum}")


def load_sample(name):
    """Return the objects of a file in config/samples, changed to run this version."""
    text = (REPO / "config" / "samples" / f"{name}.yaml").read_text()
    return list(yaml.safe_load_all(text.replace(images.RAY_VERSION, RAY_VERSION)))


def token_header(kube, cluster):
    """Return the header with the cluster's generated token, which also passes the API server's proxy."""
    secret = kube.find("Secret", cluster)
    token = secret and base64.b64decode(secret["data"]["auth_token"]).decode()
    return {"X-Ray-Authorization": f"Bearer {token}"} if token else {}

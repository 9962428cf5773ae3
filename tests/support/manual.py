"""Reads the examples in the manual.

A YAML block that starts with `# NAME.yaml` is a whole file. One that starts with `# Add to NAME.yaml` is
merged into that file's Ray resource, which comes last in it.
"""

import re

import yaml

from hack.paths import REPO
from tests.support.manifests import merged

DOCS = REPO / "docs"


def blocks(page):
    """Return the language and the text of each code block."""
    return re.findall(r"(?ms)^```(\w+)\n(.*?)^```", page.read_text())


def file_name(text):
    """Return the name under which the reader saves a block, or None."""
    found = re.match(r"# (\S+\.yaml)\n", text)
    return found and found[1]


def ray_resources():
    """Return the Ray resource of each whole file, and what each addition makes of it, under new names."""
    texts = [
        text for page in sorted(DOCS.glob("*.md")) for language, text in blocks(page) if language == "yaml"
    ]
    whole = {file_name(text): [*yaml.safe_load_all(text)][-1] for text in texts if file_name(text)}
    assert len(whole) == sum("apiVersion: ray.io/" in text for text in texts), "each needs a name of its own"
    resources = list(whole.values())
    for text in texts:
        if target := re.match(r"# Add to (\S+)\n", text):
            resource = merged(whole[target[1]], yaml.safe_load(text))
            resource["metadata"]["name"] += f"-{len(resources)}"
            resources.append(resource)
    return resources

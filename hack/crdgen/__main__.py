"""Writes the CRD files, or with --check fails if they are not what the types would give."""

import argparse
import json
import sys
from pathlib import Path

import yaml

from hack.crdgen.embedded import Definitions
from hack.crdgen.resources import RESOURCES, crd
from hack.paths import CRD_FOLDER
from ray_api import GROUP
from ray_api.meta import Json

_HEADER = "# Generated from api/ray_api by `python -m hack.crdgen`. Do not edit.\n"


def _render(manifest: Json) -> str:
    # A trip through JSON gives shared parts their own copies, which YAML would otherwise write as aliases.
    plain = json.loads(json.dumps(manifest))
    dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
    # With no line folded, both dumpers give the same bytes.
    return _HEADER + yaml.dump(plain, Dumper=dumper, default_flow_style=None, width=2**20)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m hack.crdgen", description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing; exit 1 if a file is stale")
    parser.add_argument("--directory", type=Path, default=CRD_FOLDER, help="where the files are kept")
    arguments = parser.parse_args()

    definitions = Definitions.from_snapshot()
    stale = False
    for resource in RESOURCES:
        path = arguments.directory / f"{GROUP}_{resource.plural}.yaml"
        text = _render(crd(resource, definitions))
        if not arguments.check:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, "utf-8")
        elif not path.exists() or path.read_text("utf-8") != text:
            print(f"{path} is stale; run `python -m hack.crdgen`", file=sys.stderr)
            stale = True
    return int(stale)


if __name__ == "__main__":
    sys.exit(main())

"""The CustomResourceDefinitions that ship with the package."""

from pathlib import Path

from ray_api import GROUP

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel has its own copy, and an editable install uses config/crd.
_FOLDER = _PACKAGE / "crds" if (_PACKAGE / "crds").is_dir() else _PACKAGE.parents[1] / "config/crd"


def paths() -> list[Path]:
    return sorted(_FOLDER.glob(f"{GROUP}_*.yaml"))


def path(plural: str) -> Path:
    return _FOLDER / f"{GROUP}_{plural}.yaml"

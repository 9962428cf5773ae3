"""The CustomResourceDefinitions that ship with the package."""

from pathlib import Path

from ray_api import GROUP

_PACKAGE = Path(__file__).resolve().parents[1]


def paths() -> list[Path]:
    return sorted(_folder().glob(f"{GROUP}_*.yaml"))


def path(plural: str) -> Path:
    return _folder() / f"{GROUP}_{plural}.yaml"


def _folder() -> Path:
    """Return the folder of the CRD files: the wheel's own copy, or config/crd in an editable install."""
    packaged = _PACKAGE / "crds"
    return packaged if packaged.is_dir() else _PACKAGE.parents[1] / "config/crd"

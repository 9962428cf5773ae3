"""The script with which the scheduled workflow finds the newest Ray, on a package index in a folder."""

import sys
import zipfile

import pytest

from hack.paths import REPO
from hack.process import ToolError, run


def newest_of(folder, *versions, yanked=()):
    (folder / "ray").mkdir()
    links = []
    for version in versions:
        name = f"ray-{version}-py3-none-any.whl"
        with zipfile.ZipFile(folder / "ray" / name, "w") as wheel:
            metadata = f"Metadata-Version: 2.1\nName: ray\nVersion: {version}\n"
            wheel.writestr(f"ray-{version}.dist-info/METADATA", metadata)
        links.append(f'<a href="{name}" {"data-yanked" if version in yanked else ""}>{name}</a>')
    (folder / "ray" / "index.html").write_text("\n".join(links))
    index = {"UV_DEFAULT_INDEX": folder.as_uri(), "UV_NO_CONFIG": "1", "UV_NO_CACHE": "1", "UV_OFFLINE": "1"}
    return run(sys.executable, "-m", "hack.newest_ray", env=index, cwd=REPO)


def test_the_newest_is_neither_a_candidate_nor_yanked(tmp_path):
    versions = ("2.9.0", "2.100.1", "2.61.0", "2.101.0", "3.0.0rc1")
    assert newest_of(tmp_path, *versions, yanked=["2.101.0"]) == "2.100.1\n"


def test_a_version_that_names_no_image_is_an_error(tmp_path):
    with pytest.raises(ToolError, match=r"'2\.61\.0\.post1' is not a release of Ray"):
        newest_of(tmp_path, "2.61.0", "2.61.0.post1")

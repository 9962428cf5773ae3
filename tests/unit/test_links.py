"""Whatever names a page, a heading or a file of the repository names one that exists."""

import re

import pytest

from hack.paths import REPO
from tests.support.manual import DOCS

PAGES = [REPO / "README.md", REPO / "CHANGELOG.md", REPO / "tests/README.md", *sorted(DOCS.glob("*.md"))]
# These hold the alerts, the chart, and the messages of conditions and of `plan`.
FOLDERS = ("api", "config", "hack", "operator", "tests", ".github")
SUFFIXES = {".py", ".yaml", ".json", ".txt", ".tpl"}


def leads_somewhere(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", re.sub(r"(?ms)^```.*?^```", "", page.read_text()))
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_on_the_pages_lead_to_files_and_headings_that_exist():
    links = [
        (link, page) for page in PAGES for link in re.findall(r"\]\((?!https?:)(\S+?)\)", page.read_text())
    ]
    assert len(links) > 100
    assert [each for each in links if not leads_somewhere(*each)] == []


def test_paths_that_the_manual_names_exist():
    text = "".join(page.read_text() for page in PAGES if page.name != "CHANGELOG.md")
    paths = set(re.findall(r"[` ]((?:api|config|hack|operator|tests)/[\w./-]*\w)(?![\w/])", text))
    assert len(paths) > 20
    assert [path for path in paths if not (REPO / path).exists()] == []


def test_links_in_the_source_and_the_manifests_lead_to_the_manual():
    files = [path for folder in FOLDERS for path in (REPO / folder).rglob("*") if path.suffix in SUFFIXES]
    links = [
        (link, path)
        for path in [*files, REPO / "Makefile", REPO / "Dockerfile", REPO / ".ci/run"]
        for link in re.findall(r"\bdocs/[\w-]+\.(?:md|png)(?:#[\w-]+)?", path.read_text())
    ]
    assert len(links) > 20
    assert [(link, path) for link, path in links if not leads_somewhere(link, REPO / "README.md")] == []


@pytest.mark.parametrize("page", sorted(DOCS.glob("*.md")), ids=lambda page: page.name)
def test_the_readme_lists_the_page(page):
    assert f"(docs/{page.name})" in (REPO / "README.md").read_text()

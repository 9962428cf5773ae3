"""The rules that keep the three packages apart, deciding pure, and the process small."""

import ast
import graphlib
import subprocess
import sys
from collections import defaultdict

import pytest

from hack.paths import REPO

PACKAGES = {
    "controller_runtime": REPO / "operator" / "controller_runtime",
    "ray_api": REPO / "api" / "ray_api",
    "ray_operator": REPO / "operator" / "ray_operator",
}
INPUT_AND_OUTPUT = {
    "aiohttp",
    "asyncio",
    "http",
    "kubernetes_asyncio",
    "os",
    "pathlib",
    "socket",
    "subprocess",
}
FORBIDDEN = {
    "controller_runtime": {"ray_api", "ray_operator"},
    "ray_api": {"controller_runtime", "ray_operator", *INPUT_AND_OUTPUT},
    "ray_operator": set(),
}

# A part of ray_operator imports only those before it.
LAYERS = [
    "settings",
    "state",
    "kube",
    "reconcile",
    "resources",
    "rayclient",
    "controllers",
    "traces",
    "webhooks",
    "command",
    "plan",
    "cli",
    "__main__",
]
# In a controller's folder and in `resources`, only modules of these names may do I/O.
MAY_DO_IO = {
    "controller",
    "observe",
    "poller",
    "monitor",
    "scrape",
    "close_connections",
    "drain_hook",
    "finish_requests",
    "patient_stops",
    "submit",
}


def modules():
    """Return each module of ray_operator, with the others that it imports."""
    root = PACKAGES["ray_operator"]
    paths = {path.relative_to(root).with_suffix("").parts: path for path in root.rglob("*.py")}
    found = {}
    for module, path in paths.items():
        froms = [node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.ImportFrom)]
        names = [(*node.module.split("."), alias.name) for node in froms for alias in node.names]
        ours = [name[1:] if name[1:] in paths else name[1:-1] for name in names if name[0] == "ray_operator"]
        assert set(ours) <= paths.keys(), f"{path} imports a package"
        found[module] = set(ours)
    return found


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield node.module.partition(".")[0]


def python(script):
    return subprocess.check_output([sys.executable, "-c", script], text=True, cwd=REPO).split()


@pytest.mark.parametrize("folder", ["operator", "tests/operator"])
def test_no_package_hides_the_standard_operator_module(folder):
    assert not (REPO / folder / "__init__.py").exists()


@pytest.mark.parametrize("package", PACKAGES)
def test_imports_run_one_way(package):
    forbidden = FORBIDDEN[package] | {"hack", "tests", "ray"}
    files = sorted(PACKAGES[package].rglob("*.py"))
    assert files
    assert [(path.name, name) for path in files for name in imports(path) if name in forbidden] == []


def test_no_package_imports_one_that_comes_after_it():
    upward = [
        (module, other)
        for module, imported in modules().items()
        if module[0] != "__init__"
        for other in imported
        if LAYERS.index(other[0]) > LAYERS.index(module[0])
    ]
    assert upward == []


def test_no_modules_and_no_sibling_packages_import_each_other_in_a_circle():
    by_module, by_package = modules(), defaultdict(set)
    for module, imported in by_module.items():
        for other in imported:
            depth = next((n for n, (a, b) in enumerate(zip(module, other, strict=False), 1) if a != b), 99)
            if len(module) > depth and len(other) > depth:
                by_package[module[:depth]].add(other[:depth])
    assert by_package
    for graph in (by_module, by_package):
        graphlib.TopologicalSorter(graph).prepare()  # Raises CycleError, which names the circle.


def test_no_modules_of_the_runtime_import_each_other_in_a_circle():
    graph = defaultdict(set)
    for path in PACKAGES["controller_runtime"].glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("controller_runtime"):
                graph[path.stem].update(node.module.split(".")[1:] or (alias.name for alias in node.names))
    assert "spans" in graph["tracing"]
    graphlib.TopologicalSorter(graph).prepare()


def test_deciding_does_not_await_or_use_a_clock_or_random_numbers():
    def is_impure(path):
        awaits = any(isinstance(node, ast.Await) for node in ast.walk(ast.parse(path.read_text())))
        return awaits or not {*INPUT_AND_OUTPUT, "datetime", "random", "secrets", "time"}.isdisjoint(
            imports(path)
        )

    root = PACKAGES["ray_operator"]
    files = [*root.glob("controllers/*/**/*.py"), *root.glob("resources/**/*.py")]
    assert len(files) > 50
    assert [path for path in files if path.stem not in MAY_DO_IO and is_impure(path)] == []


def test_the_runtime_loads_none_of_the_generated_client_until_it_is_used():
    script = """
import sys
from controller_runtime import lean_imports
lean_imports.defer_generated_client()
import controller_runtime.manager
print(sum(name.startswith("kubernetes_asyncio.client.models.") for name in sys.modules))
print("multiprocessing" in sys.modules)
from kubernetes_asyncio import client
print(client.V1Pod(kind="Pod").kind, client.CoreV1Api.__name__, client.ApiClient.__name__)
"""
    assert python(script) == ["0", "False", "Pod", "CoreV1Api", "ApiClient"]


@pytest.mark.parametrize(
    "certificates", ["os.environ.pop('SSL_CERT_FILE', 0)", "os.environ['SSL_CERT_FILE'] = 'x'"]
)
def test_lean_imports_leave_the_environment_and_urllib3_usable(certificates):
    script = f"""
import os, sys
from controller_runtime import lean_imports
{certificates}
before = dict(os.environ)
lean_imports.import_aiohttp_without_certificates()
lean_imports.defer_generated_client()
from controller_runtime.credentials import Configuration
print(os.environ == before, "urllib3.util" in sys.modules)
print(Configuration(username="a", password="b").get_basic_auth_token().split()[1])
import requests
print(type(requests.Session().get_adapter("https://localhost").poolmanager).__name__)
"""
    assert python(script) == ["True", "False", "YTpi", "PoolManager"]

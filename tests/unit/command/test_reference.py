"""docs/reference.md and docs/plan.md say all that there is, and their examples hold."""

import os
import re
import subprocess
from argparse import Namespace

import pytest

from controller_runtime.controller import ControllerOptions
from controller_runtime.metrics import REGISTRY
from hack.paths import REPO
from ray_api import annotations, conditions
from ray_operator.command import config_file, flags, gates
from ray_operator.command.options import Options
from ray_operator.controllers import startup  # noqa: F401 (it registers a metric)
from ray_operator.plan import command as plan
from tests.support.operator_process import COMMAND

REFERENCE = (REPO / "docs" / "reference.md").read_text()
PLAN = (REPO / "docs" / "plan.md").read_text()


def quoted(text):
    return set(re.findall(r"`([^`\n]+)`", text))


def section(title):
    return re.search(rf"(?ms)^## {title}\n(.*?)(?=^## |\Z)", REFERENCE)[1]


def in_source(pattern, files="**/*.py"):
    source = "".join(path.read_text() for path in (REPO / "operator" / "ray_operator").glob(files))
    found = set(re.findall(pattern, source))
    assert found
    return found


def constants(module):
    return {value for name, value in vars(module).items() if name.isupper()}


def first_column(text):
    return quoted("\n".join(re.findall(r"(?m)^\| ([^|]+)", text)))


def test_the_flags_are_exactly_those_of_the_commands():
    assert {word for word in first_column(section("Flags")) if word[0] == "-"} == set(flags.parser().flags)
    assert {word for word in first_column(PLAN) if word[:2] == "--"} == set(plan.parser().flags) - {"--help"}


def test_the_defaults_are_those_of_the_code():
    defaults = dict(re.findall(r"(?m)^\| `(--[\w-]+)` \|[^|]*\| `([^`]+)` \|", section("Flags")))
    assert defaults.pop("--reconcile-concurrency") == str(ControllerOptions().concurrency)
    assert len(defaults) > 5
    assert Options.from_flags(flags.parser().parse([*map("=".join, defaults.items())])) == Options()


def test_every_gate_key_and_variable_is_listed():
    assert {*gates.HONOURED, *config_file.KEYS} - {"apiVersion", "kind"} - quoted(REFERENCE) == set()
    variables = in_source(r'\("([A-Z][A-Z_]+)"\)', "settings.py") | in_source(
        r'\("([A-Z][A-Z_]+)"\)', "command/*.py"
    )
    assert first_column(section("Environment")) == variables


def test_every_annotation_that_users_set_is_listed():
    not_for_users = {
        annotations.LAST_APPLIED,
        annotations.RECREATE_HASH,
        annotations.SPEC_HASH,
        annotations.NUM_WORKER_GROUPS,
        annotations.KUBERAY_VERSION,
        annotations.SCHEDULED_TIMESTAMP,
        annotations.PREFIX,
    }
    assert constants(annotations) - not_for_users - quoted(section("Annotations")) == set()


def test_every_condition_and_reason_is_listed():
    literal = in_source(r'(?:Readiness\(|\.set\(types\.\w+, )(?:True|False), "(\w+)"')
    assert (constants(conditions) | literal) - quoted(section("Conditions")) == set()


def test_every_event_is_listed():
    events = in_source(r'\bEvent\(\s*"(\w+)"') | in_source(
        r'"(?:Create|Update|Delete)",\s+"([A-Z][a-zA-Z]+)",'
    )
    events |= in_source(r'_give_up\(\s*observed, "(\w+)"')
    assert events - {"Update"} - quoted(section("Events")) == set()


def test_the_metrics_are_exactly_those_of_the_code():
    names = {each.name + ("_total" if each.type == "counter" else "") for each in REGISTRY.collect()}
    names = {name for name in names if not name.startswith("process_")}
    names |= {f"kuberay_{name}" for name in in_source(r'_gauge\(\s*"(\w+)"', "controllers/metrics.py")}
    names |= in_source(r'Family\(\s*"(\w+)"', "controllers/*metrics.py")
    assert first_column(section("Metrics")) == names


def test_the_example_config_file_is_read_with_no_warning():
    [text] = re.findall(r"(?s)```yaml\n(.*?)```", REFERENCE)
    options = Options.from_flags(Namespace(config="example"), lambda path: text)
    assert (options.warnings, options.watch_namespace) == ((), ("research", "serving"))


@pytest.mark.parametrize(
    ("line", "printed"), re.findall(r"(?s)```console\n\$ (.*?)\n(.*?)```", PLAN), ids=len
)
def test_an_example_of_plan_prints_what_the_page_shows(line, printed):
    environment = {"PATH": f"{COMMAND.parent}{os.pathsep}{os.defpath}"}
    done = subprocess.run(
        line,
        shell=True,
        cwd=REPO,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    random_part = re.compile(r"-[b-df-hj-np-tv-xz2-9]{5}\b")
    assert random_part.sub("", done.stdout) == random_part.sub("", printed)
    assert done.returncode == ("error: " in printed)

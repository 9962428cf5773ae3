"""Each start parameter reaches Ray as one argument. The commands run in Bash, with a stub for `ray`."""

import json
import re
import subprocess

import msgspec
import pytest

from ray_api.raycluster import RayClusterSpec
from ray_api.validation import cluster_warnings
from tests.support.manifests import cluster_spec, group, head, template
from tests.unit.raycluster.building import built_head, built_worker

ENVIRONMENT = {"N": "2", "DIR": "/my data", "LINE": "secret\n"}
ALWAYS = ["--block", "--dashboard-agent-listen-port=52365", "--metrics-export-port=8080", "--num-cpus=1"]
OVERWRITE = {"ray.io/overwrite-container-cmd": "true"}


@pytest.fixture
def arguments(tmp_path):
    """Runs a container's command as the kubelet would, and returns the arguments that `ray` gets."""
    # With this `timeout`, a worker finds the head's port open, but silent.
    stubs = {"ray": 'printf "%s\\0" "$@" > arguments', "timeout": 'case "$*" in *read*) false; esac'}
    for name, text in stubs.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{text}\n")
        (tmp_path / name).chmod(0o755)

    def run(container):
        env = dict(ENVIRONMENT)

        def expanded(text):
            return re.sub(r"\$\$|\$\((\w+)\)", lambda m: env.get(m[1], m[0]) if m[1] else "$", text)

        for each in container["env"]:
            env[each["name"]] = expanded(each.get("value", "x"))
        command = map(expanded, [*container["command"], *container["args"]])
        env["PATH"] = f"{tmp_path}:/usr/bin:/bin"
        subprocess.run(list(command), env=env, cwd=tmp_path, check=True, timeout=30)
        assert {path.name for path in tmp_path.iterdir()} == {"ray", "timeout", "arguments"}
        return (tmp_path / "arguments").read_text().split("\0")[:-1]

    return run


def worker(**fields):
    return built_worker(groups=[group(**fields)])["spec"]["containers"][0]


def added(found):
    assert set(ALWAYS) <= set(found)
    return [each for each in found[1:] if each not in ALWAYS and not each.startswith(("--addr", "--memory"))]


@pytest.mark.parametrize(
    "text",
    [
        '{"NPU": 1}',
        '{"NPU":1}',
        '{"a":1,"b":2}',
        '["a","b"]',
        r'{"spill": "{\"type\": \"filesystem\"}"}',
        '{\n  "NPU": 1\n}',
        "/mnt/my data",
        "it's",
        'say "hi" twice',
        "a;touch extra",
        "a&b|c>extra",
        "(a)",
        "{a,b}",
        "{1..3}",
        "a #b",
        "a `touch extra`",
        "ends\\",
        "5$ $(",
        "${open",
        "héllo 🙂",
    ],
)
def test_text_reaches_ray_unchanged(arguments, text):
    assert added(arguments(worker(rayStartParams={"k": text}))) == [f"--k={text}"]


@pytest.mark.parametrize(
    ("written", "passed"),
    [
        (r'"{\"NPU\": 1, \"b\": 2}"', '{"NPU": 1, "b": 2}'),
        ("""'{"NPU": 1}'""", '{"NPU": 1}'),
        ("""'{"NPU": '$N'}'""", '{"NPU": 2}'),
        (r"{\"NPU\":1}", '{"NPU":1}'),
        (r"my\ data", "my data"),
        (r"$'a\'b c'", "a'b c"),
        ("$N", "2"),
        ("$LINE", "secret"),
        ('"$DIR"/x', "/my data/x"),
        ("$(N)", "2"),
        ("$$(echo 3)", "3"),
        ("$((N * (1 + 2)))", "6"),
        ("""${UNSET:-'{"a": 1}'}""", '{"a": 1}'),
        ("$(echo 'a) b' | awk '{print $2}')", "b"),
        ('"$(echo "a b")"', "a b"),
        ("`echo 4`", "4"),
        ("", ""),
    ],
)
def test_a_value_that_is_one_shell_word_is_left_to_the_shell(arguments, written, passed):
    container = worker(rayStartParams={"k": written})
    assert f" --k={written} " in container["args"][0]
    assert added(arguments(container)) == [f"--k={passed}"]


@pytest.mark.parametrize(
    ("written", "passed"),
    [
        ('{"NPU": $N, "b": ${N}, "c": $(N), "d": $(expr 1 + "2")}', '{"NPU": 2, "b": 2, "c": 2, "d": 3}'),
        ("$DIR/more data", "/my data/more data"),
        (r"{\"a\": 1, \"b\": 2}", '{"a": 1, "b": 2}'),
        ("""'{"NPU": 1}'\n""", '{"NPU": 1}'),
        (" 7 ", "7"),
    ],
)
def test_text_may_have_variables_and_space_around_it(arguments, written, passed):
    assert added(arguments(worker(rayStartParams={"k": written}))) == [f"--k={passed}"]


def test_a_parameters_name_stays_one_word(arguments):
    found = arguments(worker(rayStartParams={"a b": "1", "c;d": "true"}))
    assert added(found) == ["--a b=1", "--c;d"]


def test_a_resources_name_may_have_a_quote(arguments):
    [option] = added(arguments(worker(resources={"Ann's $N": "1"})))
    assert json.loads(option.removeprefix("--resources=")) == {"Ann's $N": 1}


@pytest.mark.parametrize(("port", "passed"), [("70 00", "70 00"), (" 7000\n", "7000"), ("700$N", "7002")])
def test_the_gcs_port_stays_one_word_in_every_command(arguments, port, passed):
    fields = {"enableInTreeAutoscaling": True, "head": head(rayStartParams={"port": port})}
    pod, address = built_worker(**fields)["spec"], f"demo-head-svc.ns.svc.cluster.local:{passed}"
    assert f"--address={address}" in arguments(pod["containers"][0])
    assert arguments(pod["initContainers"][0])[-2:] == ["--address", address]
    autoscaler = built_head(**fields)["spec"]["containers"][1]
    assert arguments(autoscaler)[-2:] == ["--gcs-address", f"127.0.0.1:{passed}"]


@pytest.mark.parametrize(
    ("script", "text"),
    [
        ("$KUBERAY_GEN_RAY_START_CMD", '{"NPU":1}'),
        ('eval "$KUBERAY_GEN_RAY_START_CMD"', '{"NPU":1}'),
        ('bash -c "$KUBERAY_GEN_RAY_START_CMD"', '{"NPU": 1}'),
        ("$(KUBERAY_GEN_RAY_START_CMD)", '{"a":1,"b":2}'),
    ],
)
def test_a_users_own_command_can_run_the_generated_one(arguments, script, text):
    own = template(command=["/bin/bash", "-c"], args=[script], annotations=OVERWRITE)
    assert added(arguments(worker(template=own, rayStartParams={"k": text}))) == [f"--k={text}"]


@pytest.mark.parametrize(("text", "warned"), [('{"NPU": 1}', True), ("""'{"NPU": 1}'""", False)])
def test_the_autoscaler_needs_quotes_around_the_resources_parameter(text, warned):
    spec = cluster_spec(enableInTreeAutoscaling=True, groups=[group(rayStartParams={"resources": text})])
    warnings = cluster_warnings(msgspec.convert(spec, RayClusterSpec))
    assert any("autoscaler cannot read" in each.message for each in warnings) == warned

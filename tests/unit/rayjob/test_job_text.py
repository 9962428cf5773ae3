"""What a job's program receives, in real shells: through the submitter, in HTTPMode and under KubeRay."""

import re
import shlex
import subprocess

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from ray_operator.controllers.rayjob.program.expansion import filled_request

SHOW = r"""bash -c 'printf "%s\0" "${BOTH-}" "${SECRET-unset}" "$@"' show"""
PRINT = r"printf '%s\0'"
HEAD = {"PATH": "/usr/bin:/bin", "BOTH": "of the head", "ON_HEAD": "there"}
SUBMITTER = {"PATH": "/usr/bin:/bin", "BOTH": "of the submitter", "SECRET": "a 'b\" ;$c", "PLAIN": "x-1"}
SUBMITTER |= {"EMPTY": "", "/mnt/key": "in a file"}
OWN = {"OUT": "/data dir"}


def shell(program, text, env):
    done = subprocess.run([program, "-c", text], env=env, capture_output=True, timeout=30)
    return done.returncode, done.stdout.decode().split("\0")[:-1]


@pytest.fixture(autouse=True, scope="module")
def _no_file_matches(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("empty"))
        yield


def in_http_mode(entrypoint):
    return shell("/bin/sh", entrypoint, HEAD | OWN)


def submitted(entrypoint, *, old_ray=False, variables=SUBMITTER):
    request = {"entrypoint": entrypoint, "runtime_env": {"env_vars": OWN}}
    return filled_request(request, variables, old_ray=old_ray)["entrypoint"]


def through_submitter(entrypoint, **options):
    return in_http_mode(submitted(entrypoint, **options))


def under_kuberay(entrypoint, *, old_ray=False):
    """Kubernetes expands the text, Bash splits it, Ray's client joins it, and Ray's shell runs it."""
    text = re.sub(
        r"\$\$|\$\((\w+)\)", lambda m: SUBMITTER.get(m[1], m[0]) if m[1] else "$", entrypoint.strip()
    )
    code, words = shell("/bin/bash", f"{PRINT} {text}", SUBMITTER)
    assert code == 0
    return in_http_mode((subprocess.list2cmdline if old_ray else shlex.join)(words))


def words(*variables, outside=(), letters="ab1 é'\"\\$`;&|<>(){}*#\n"):
    """Returns a strategy for shell words of quoted text, plain text and these variables."""
    text, plain = st.text(letters, max_size=6), st.text("xy=-./:", min_size=1, max_size=3)
    # Kubernetes reads `$$(` as an escape, even in quotes.
    text = text.filter(lambda each: "$$" not in each)
    in_double = text.map(lambda each: re.sub(r'(["\\$`])', r"\\\1", each)) | st.sampled_from(variables)
    part = st.one_of(
        plain.map("-{}".format),
        text.map(shlex.quote),
        st.lists(in_double, max_size=3).map(lambda each: f'"{"-".join(each)}"'),
        st.sampled_from([*variables, *outside, r"\ ", r"\;", r"\'"]).map("{}/".format),
    )
    return st.lists(part, min_size=1, max_size=3).map("".join)


def commands(word):
    between = st.sampled_from([" ", "  ", " \\\n  "])
    arguments = st.lists(st.tuples(between, word).map("".join), max_size=4).map("".join)
    return arguments.map(SHOW.__add__)


@st.composite
def scripts(draw, command):
    separator = draw(st.sampled_from([" && ", "; ", "\n", " # it's\n", " | cat\n"]))
    return separator.join(draw(st.lists(command, min_size=1, max_size=3))) + draw(st.sampled_from(["", "\n"]))


@settings(max_examples=40, deadline=None)
@given(scripts(commands(words("$OUT", "${ON_HEAD}", "$UNSET", "${UNSET:-d}", "$(echo 'a')"))), st.booleans())
def test_every_mode_gives_the_program_the_same(entrypoint, old_ray):
    assert submitted(entrypoint, old_ray=old_ray) == entrypoint
    expected = in_http_mode(entrypoint)
    assert expected[0] == 0 and through_submitter(entrypoint, old_ray=old_ray) == expected


OF_SUBMITTER = (
    "$SECRET",
    "${BOTH}",
    "${EMPTY:-d}",
    "${#SECRET}",
    "$(PLAIN)",
    "${PLAIN%-1}",
    "$(echo $PLAIN)",
)
OF_BASH = (
    "{1..3}",
    "{a,b}",
    r"$'a\tb'",
    "${PLAIN/x/y}",
    "${PLAIN:1}",
    "'$SECRET'",
    r"\$SECRET",
    "'$(PLAIN)'",
)


@settings(max_examples=40, deadline=None)
@given(commands(words(*OF_SUBMITTER, outside=OF_BASH)), st.sampled_from(["", "\n", " # it's $SECRET"]))
@example(f"{SHOW} $$PLAIN $${{PLAIN}} '$$(PLAIN)' \"$(echo ')' $PLAIN)\" $BOTH", "")
@example(f"SECRET=$PLAIN {SHOW} $SECRET", "")
def test_a_command_that_works_under_kuberay_gets_the_same_arguments_and_variables(command, end):
    expected = under_kuberay(command + end)
    assert expected[0] == 0 and through_submitter(command + end) == expected


@settings(max_examples=20, deadline=None)
@given(scripts(commands(words("$SECRET", "${PLAIN}", "$OUT"))))
def test_a_script_reads_the_submitters_variables_as_if_its_shell_had_them(entrypoint):
    defined = "".join(f"{name}={shlex.quote(SUBMITTER[name])}\n" for name in ("SECRET", "PLAIN"))
    assert through_submitter(entrypoint) == in_http_mode(defined + entrypoint)


@pytest.mark.parametrize(
    "text",
    ["'$ON_HEAD/model'", r"\$ON_HEAD", r'"a \${OUT}"', "'a ${OUT}'", "a '&&' printf 'b\\0'", "'a b' $PLAIN"],
)
def test_quotes_that_an_old_ray_dropped_still_reach_its_shell(text):
    command = f'printf "%s \\0" {text}'.replace("'b\\0'", '"b \\0"')
    assert through_submitter(command, old_ray=True) == under_kuberay(command, old_ray=True)


@pytest.mark.parametrize(
    ("entrypoint", "expected"),
    [
        (f"{PRINT} \"$OUT\" $(echo $OUT) '$(OUT)'", ["/data dir", "/data", "dir", "/data dir"]),
        (f'{PRINT} "$(cat /mnt/key)" "$(cat /dev/null)"', ["in a file", ""]),
        (f"cd /usr && {PRINT} $PWD $PATH", ["/usr", HEAD["PATH"]]),
        (f"for PLAIN in 1 2; do {PRINT} $PLAIN; done", ["1", "2"]),
        ("tr '\\n' '\\0' <<END\nit's $PLAIN, isn't it\nEND", ["it's x-1, isn't it"]),
        (f"{PRINT} 'pa$$word' '{{print $NF}}'", ["pa$$word", "{print $NF}"]),
    ],
)
@pytest.mark.parametrize("old_ray", [False, True])
def test_the_jobs_own_variables_win_and_a_script_keeps_its_own(entrypoint, expected, old_ray):
    variables = SUBMITTER | {"OUT": "wrong", "PWD": "/wrong", "PATH": "/wrong"}
    assert through_submitter(entrypoint, variables=variables, old_ray=old_ray) == (0, expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *((each, each) for each in ("pa$word1", "pa$$word", "`id` $(id) \\", "$OUT", "${OUT:-d}", "5$")),
        ("-r ${RAY_RUNTIME_ENV_CREATE_WORKING_DIR}/requirements.txt",) * 2,
        ("$SECRET", SUBMITTER["SECRET"]),
        ("${PLAIN}y $(PLAIN) $$PLAIN $(cat /mnt/key)", "x-1y x-1 x-1 in a file"),
        ("${UNSET:-${PLAIN}} ${EMPTY:-d} ${EMPTY-d}.", "x-1 d ."),
        ("$BOTH", "own x-1"),
    ],
)
def test_only_the_submitters_variables_are_filled_into_the_environment_and_metadata(text, expected):
    own = OWN | {"PLAIN": "$PLAIN", "BOTH": "own $PLAIN"}
    environment = {"pip": [text], "env_vars": own | {"NEW": text}, "config": {"eager_install": True}}
    request = {"entrypoint": "true", "runtime_env": environment, "metadata": {"key": text}}
    own = OWN | {"PLAIN": "x-1", "BOTH": "own x-1", "NEW": expected}
    assert filled_request(request, SUBMITTER, old_ray=False) == {
        "entrypoint": "true",
        "runtime_env": environment | {"pip": [expected], "env_vars": own},
        "metadata": {"key": expected},
    }

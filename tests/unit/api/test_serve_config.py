import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ray_api.serve_config import MAX_BYTES, ServeConfigError, convert_serve_config


def sent(text):
    return convert_serve_config(text).json.decode()


SCALARS = {
    **dict.fromkeys(["true", "True", "TRUE", "yes", "Yes", "YES", "on", "On", "ON", "y", "Y"], "true"),
    **dict.fromkeys(["false", "False", "FALSE", "no", "No", "NO", "off", "Off", "OFF", "n", "N"], "false"),
    **dict.fromkeys(["~", "null", "Null", "NULL", ""], "null"),
    "tRue": '"tRue"',
    "2024-01-02": '"2024-01-02"',
    "2024-01-02T03:04:05Z": '"2024-01-02T03:04:05Z"',
    "0755": "493",
    "0x1F": "31",
    "0b101": "5",
    "1_000": "1000",
    "+1": "1",
    "0o17": "15",
    "08": "8",
    "1:30": '"1:30"',
    "1e3": "1000",
    "1.5e3": "1500",
    "1e-5": "0.00001",
    "1.0": "1",
    "1e20": "100000000000000000000",
    "3.10": "3.1",
    "9223372036854775807": "9223372036854775807",
    "9223372036854775809": "9223372036854776000",
    "=": '"="',
    "!foo bar": '"bar"',
    "!!binary aGk=": '"hi"',
    "!!str 1": '"1"',
    "'yes'": '"yes"',
    '"1.0"': '"1.0"',
    "|\n  on": '"on"',
}


@pytest.mark.parametrize(("written", "expected"), SCALARS.items())
def test_a_scalar_is_read_as_kubernetes_reads_it(written, expected):
    assert sent(f"k: {written}") == f'{{"k":{expected}}}'


@pytest.mark.parametrize(
    ("written", "expected"),
    [("1", "1"), ("1.50", "1.5"), ("on", "true"), ("y", "true"), ("N", "false"), ("'on'", "on")],
)
def test_a_key_becomes_the_text_of_its_value(written, expected):
    assert json.loads(sent(f"{written}: v")) == {expected: "v"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("b: 1\na: {d: 1, c: 2}", '{"a":{"c":2,"d":1},"b":1}'),
        ("1: a\non: b", '{"1":"a","true":"b"}'),
        ("a: 1\na: 2", '{"a":2}'),
        ("a: &x [1]\nb: *x", '{"a":[1],"b":[1]}'),
        ("a: &x {p: 1, q: 1}\nb: {p: 2, <<: *x, q: 2}", '{"a":{"p":1,"q":1},"b":{"p":1,"q":2}}'),
        ("b: {<<: [{p: 1}, {p: 2, q: 2}]}", '{"b":{"p":1,"q":2}}'),
        ("a: 1\n---\nb: [", '{"a":1}'),
        ("\ufeffa: 1\r\nb: é\r\n", '{"a":1,"b":"é"}'),
    ],
    ids=["sorted", "typed keys", "repeated key", "alias", "merge", "merge of many", "first document", "BOM"],
)
def test_a_mapping_is_read_as_kubernetes_reads_it(text, expected):
    assert sent(text) == expected


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "is empty"),
        ("# nothing", "is empty"),
        ("- a", "not a YAML mapping"),
        ("just words", "not a YAML mapping"),
        ("a: 1\nk: .inf", "line 2: JSON has no .inf"),
        ("k: [.nan]", "JSON has no .inf or .nan"),
        ("~: v", "a key is null"),
        ("[a]: v", "a key is null, a collection"),
        ("a: 1\n b: 2", "line 2, column 3"),
        ("a:\n\tb: 1", "spaces, not tabs"),
        ("a: 0\nb:\xa01\nc: 2", "no-break space"),
        ("a: *nowhere", "no earlier anchor"),
        ("a: &x [*x]", "inside its own anchor"),
        ("a: {<<: 1}", "<< takes a mapping"),
        ("a: !!int x", "not of that type"),
        ("a: !!binary '*'", "not base64"),
        ("a: \x00", "control character"),
        ("a: \ud800", "broken Unicode"),
    ],
    ids=repr,
)
def test_text_that_cannot_be_sent_is_refused_with_the_cause(text, complaint):
    for _ in ("converted", "remembered"):
        with pytest.raises(ServeConfigError, match=complaint):
            convert_serve_config(text)


@pytest.mark.parametrize(
    "text", ["token: hunter2: x", "token: 'hunter2", "token: !!int hunter2", "t: *hunter2"]
)
def test_a_refusal_quotes_no_value(text):
    with pytest.raises(ServeConfigError) as refusal:
        convert_serve_config(text)
    assert "hunter2" not in str(refusal.value)


def test_the_size_limit_is_one_mebibyte_of_utf8():
    assert len(sent("k: " + "x" * (MAX_BYTES - 3))) > MAX_BYTES
    for text in ("k: " + "x" * (MAX_BYTES - 2), "k: " + "é" * (MAX_BYTES // 2)):
        with pytest.raises(ServeConfigError, match="larger than 1 MiB"):
            convert_serve_config(text)


@pytest.mark.parametrize("shape", ["[{0}, {0}, {0}]", "{{<<: [{0}, {0}], k: {0}}}"])
def test_aliases_that_expand_past_the_limit_are_refused(shape):
    lines = ["a0: &a0 {k: v}", *(f"a{n + 1}: &a{n + 1} {shape.format(f'*a{n}')}" for n in range(60))]
    with pytest.raises(ServeConfigError, match="aliases expand it past 1 MiB"):
        convert_serve_config("\n".join(lines))


def test_nesting_ends_at_a_hundred_levels():
    assert sent("k: " + "[" * 99 + "]" * 99).count("[") == 99
    through_alias = f"a: &a {'[' * 60}{']' * 60}\nb: {'[' * 60}*a{']' * 60}"
    for text in ("k: " + "[" * 100 + "]" * 100, "k: " + "[" * 500_000, through_alias):
        with pytest.raises(ServeConfigError, match="nested more than 100 deep"):
            convert_serve_config(text)


def test_only_a_change_of_meaning_changes_the_digest():
    digest = convert_serve_config("a: 1\nb: [x]").digest
    assert convert_serve_config("# note\nb:\n- 'x'\na: 1.0\n").digest == digest
    assert convert_serve_config("a: '1'\nb: [x]").digest != digest


@given(st.text("ab01.e_-+:&*!<=?[]{},'\"|>#% \n", max_size=30))
def test_any_text_gives_a_json_mapping_or_a_refusal(text):
    try:
        outcome = json.loads(sent(text))
    except ServeConfigError as error:
        assert ";" in str(error)
    else:
        assert isinstance(outcome, dict)

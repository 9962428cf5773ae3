import pytest

from hack import release
from hack.paths import crd_files
from ray_operator.plan.admission import stored_schema
from ray_operator.plan.dropped_fields import dropped, holds_more
from tests.support.kube import load_manifests
from tests.support.planes import RECORDED

TEXT = {"type": "string"}
OPEN = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}


def fields(default=None, **properties):
    return {"type": "object", "properties": properties} | ({} if default is None else {"default": default})


def each(items):
    return {"type": "array", "items": items}


def by_name(values):
    return {"type": "object", "additionalProperties": values}


AUTO = TEXT | {"default": "Auto"}


@pytest.mark.parametrize(
    ("installed", "ours", "stored", "lost"),
    [
        (fields(a=TEXT), fields(), {}, []),
        (fields(a=TEXT), fields(), {"a": None}, []),
        (fields(a=TEXT), fields(), {"a": ""}, ["a"]),
        (fields(a=AUTO), fields(), {"a": "Auto"}, []),
        (fields(a=AUTO), fields(), {"a": "Fast"}, ["a"]),
        (fields(a=fields({}, b=AUTO)), fields(), {"a": {"b": "Auto"}}, []),
        # Nothing defaults `a` here, so a user wrote `a: {}`, which may be what turns a feature on.
        (fields(a=fields(b=AUTO)), fields(), {"a": {"b": "Auto"}}, ["a"]),
        (fields(a=each(fields(b=TEXT))), fields(a=each(fields())), {"a": [{}, {"b": "x"}]}, ["a[*].b"]),
        (by_name(fields(b=TEXT)), by_name(fields()), {"a": {"b": "x"}}, ["a.b"]),
        (OPEN, fields(a=TEXT), {"a": "x", "b": {"c": 1}}, ["b"]),
        (OPEN, OPEN | fields(a=fields()), {"a": {"b": 1}, "c": {"d": 1}}, ["a.b"]),
    ],
)
def test_a_field_is_lost_if_ours_prunes_it_and_it_is_not_just_a_default(installed, ours, stored, lost):
    assert holds_more(installed, ours)
    assert list(dropped(stored, installed, ours)) == lost


@pytest.mark.parametrize(
    "ours", [OPEN, fields(a=OPEN), fields(a=fields(b=TEXT, c=TEXT)), by_name(by_name(TEXT))]
)
def test_a_schema_that_describes_or_preserves_a_field_holds_it(ours):
    installed = fields(a=fields(b=TEXT))
    assert not holds_more(installed, ours)
    assert list(dropped({"a": {"b": "x"}}, installed, ours)) == []


@pytest.mark.long
@pytest.mark.parametrize(
    "earlier",
    [lambda: release.checkout() / "config/crd", lambda: RECORDED / "crd"],
    ids=["release", "kuberay"],
)
def test_our_crds_hold_every_field_of_the_last_release_and_of_kuberay(earlier):
    if not (paths := crd_files(earlier())):
        pytest.skip("KubeRay's recorded CRDs are not beside this checkout")
    for [crd] in map(load_manifests, paths):
        [version] = (each for each in crd["spec"]["versions"] if each["name"] == "v1")
        ours = stored_schema(crd["spec"]["names"]["plural"])["properties"]
        for part in ("spec", "status"):
            assert not holds_more(version["schema"]["openAPIV3Schema"]["properties"][part], ours[part])

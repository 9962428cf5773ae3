from hypothesis import given
from hypothesis import strategies as st

from controller_runtime.patches import merge_patch

KEYS = st.sampled_from("abc")
VALUES = st.recursive(
    st.integers(0, 2) | st.lists(st.integers(0, 2), max_size=2), lambda inner: st.dictionaries(KEYS, inner)
)
DOCUMENTS = st.dictionaries(KEYS, VALUES)


def applied(target, patch):
    if not isinstance(patch, dict):
        return patch
    base = target if isinstance(target, dict) else {}
    merged = {**base, **{key: applied(base.get(key), value) for key, value in patch.items()}}
    return {key: value for key, value in merged.items() if value is not None}


@given(DOCUMENTS, DOCUMENTS)
def test_a_merge_patch_leads_to_the_target_and_is_empty_only_when_nothing_changes(before, after):
    patch = merge_patch(before, after)
    assert applied(before, patch) == after
    assert (patch == {}) == (before == after)

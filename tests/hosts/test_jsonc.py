import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cairn.hosts import jsonc

ENTRY = {"command": "cairn", "args": ["mcp"]}
KEYS = ("servers", "cairn")

words = st.text(alphabet='ab/*,"{}\\é', max_size=4)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | words,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=3),
    max_leaves=6,
)
gaps = st.sampled_from(["", " ", "\n  ", ' // a "note", }\n', "/* ] */", "\n\t/* two\nlines */\n"])


def spelled(value, gap, trailing):
    if not isinstance(value, dict | list):
        return json.dumps(value)
    pairs = value.items() if isinstance(value, dict) else ((None, item) for item in value)
    items = [
        gap() + ("" if key is None else f"{json.dumps(key)}:{gap()}") + spelled(item, gap, trailing) + gap()
        for key, item in pairs
    ]
    inner = ",".join(items) + ("," if trailing and items else "") + gap()
    return f"{{{inner}}}" if isinstance(value, dict) else f"[{inner}]"


@given(st.dictionaries(words, values, max_size=3), st.dictionaries(words, values, max_size=2), st.data())
def test_an_edit_changes_only_its_value_and_keeps_every_comment(others, servers, data):
    value = others | ({"servers": servers} if servers else {})
    text = spelled(value, lambda: data.draw(gaps), data.draw(st.booleans()))
    added = jsonc.put(text, KEYS, ENTRY)
    assert jsonc.get(added) == value | {"servers": servers | {"cairn": ENTRY}}
    removed = jsonc.remove(added, KEYS)
    assert jsonc.get(removed) == value
    assert "".join(removed.split()) == "".join(text.split())
    for key in value:
        assert jsonc.get(jsonc.remove(text, (key,))) == {k: v for k, v in value.items() if k != key}


@pytest.mark.parametrize(
    "text",
    [
        "{}\n",
        '{"a": 1}',
        '{ "servers": { "other": {} } }\n',
        '// top\n{\n\t"servers": {\n\t\t"other": {} // why\n\t}\n}\n',
        '{\n    "servers": {\n        "other": {},\n        // "old": {}\n    },\n}',
    ],
)
def test_removing_gives_back_the_same_bytes(text):
    assert jsonc.remove(jsonc.put(text, KEYS, ENTRY), KEYS) == text


def test_plain_json_stays_plain_and_keeps_its_indentation():
    text = json.dumps({"servers": {"other": {}}}, indent=4)
    assert jsonc.put(text, KEYS, ENTRY) == json.dumps({"servers": {"other": {}, "cairn": ENTRY}}, indent=4)


@pytest.mark.parametrize(
    "text", ["", "{", "[]", '{"a" 1}', '{"a": 1} x', '{"servers": 3}', '{"a": 1, "a": 2}', "/* {}"]
)
def test_what_cannot_take_the_entry_is_refused(text):
    with pytest.raises(json.JSONDecodeError):
        jsonc.put(text, KEYS, ENTRY)

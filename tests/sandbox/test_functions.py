import hashlib
import json

import pytest

PAIRS = "(VALUES ('a', 'x', 1), ('b', NULL, 1), (NULL, 'y', 2), ('c', 'z', 2)) AS t(k, v, g)"


@pytest.mark.parametrize(
    ("argument", "expected"),
    [
        ("[1, NULL, [2, 3]]", 3),
        ("[]", 0),
        ("PARSE_JSON('[1, 2]')", 2),
        ("'[1, 2]'", 2),
        ("{'a': 1}", None),
        ("PARSE_JSON('3')", None),
        ("PARSE_JSON('null')", None),
        ("NULL", None),
    ],
)
def test_array_size_counts_only_arrays(shared, argument, expected):
    assert shared(f"SELECT ARRAY_SIZE({argument}), ARRAY_LENGTH({argument})") == [(expected, expected)]


@pytest.mark.parametrize(
    ("arguments", "hashed"),
    [("''", b""), ("'é', 256", "é".encode()), ("X'00ff'", b"\x00\xff"), ("12", b"12"), ("'a', '256'", b"a")],
)
def test_sha2_agrees_with_hashlib(shared, arguments, hashed):
    digest = hashlib.sha256(hashed)
    assert shared(f"SELECT SHA2({arguments}), SHA2_HEX({arguments}), SHA2_BINARY({arguments})") == [
        (digest.hexdigest(), digest.hexdigest(), digest.digest())
    ]


def test_sha2_of_null_is_null(shared):
    assert shared("SELECT SHA2(NULL), SHA2_BINARY(NULL)") == [(None, None)]


@pytest.mark.parametrize("bits", ["224", "512", "NULL", "128 + 128"])
def test_sha2_refuses_other_digest_sizes(shared, bits):
    assert "digest size other than 256" in shared.error(f"SELECT SHA2('a', {bits})").msg


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("k, v::VARIANT", {"a": "x", "c": "z"}),
        ("k::VARIANT, v", {"a": "x", "c": "z"}),
        ("k, [v]", {"a": ["x"], "b": [None], "c": ["z"]}),
        ("k, PARSE_JSON('null')", {"a": None, "b": None, "c": None}),
        ("g, k || v", {"1": "ax", "2": "cz"}),
    ],
)
def test_object_agg_skips_null_keys_and_values(shared, arguments, expected):
    assert json.loads(shared.value(f"SELECT OBJECT_AGG({arguments}) FROM {PAIRS}")) == expected


def test_object_agg_builds_one_object_a_group(shared):
    rows = shared(f"SELECT OBJECT_AGG(k, v) FROM {PAIRS} GROUP BY g ORDER BY g")
    assert [json.loads(text) for (text,) in rows] == [{"a": "x"}, {"c": "z"}]


@pytest.mark.parametrize(
    ("call", "message"),
    [("OBJECT_AGG('same', v)", "must be unique"), ("OBJECT_AGG(k, v) OVER ()", "does not model")],
)
def test_object_agg_refuses_a_repeated_key_and_a_window(shared, call, message):
    assert message in shared.error(f"SELECT {call} FROM {PAIRS}").msg

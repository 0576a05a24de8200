from hypothesis import given
from hypothesis import strategies as st

from jaeger_ai_gateway.parsing.json import json_size
from jaeger_ai_gateway.sidecar.model.schemas import gemini_schema
from tests.support.models import check_gemini_schema

leaves = st.sampled_from(
    [
        True,
        {},
        {"type": "null"},
        {"type": ["integer", "null"], "enum": [1, None], "exclusiveMinimum": 0},
        {"const": "a", "default": "a"},
        {"type": "array", "uniqueItems": True},
        {"$ref": "#"},
        {"$ref": "#/$defs/missing"},
    ]
)
schemas = st.recursive(
    leaves,
    lambda inner: (
        st.fixed_dictionaries({"items": inner})
        | st.dictionaries(st.sampled_from(["anyOf", "oneOf", "allOf"]), st.lists(inner, max_size=3))
        | st.fixed_dictionaries(
            {"properties": st.dictionaries(st.sampled_from("abc"), inner), "required": st.just(["a", "z"])}
        )
    ),
)


@given(schemas)
def test_within_subset(schema):
    """Whatever a browser or a server declares, Gemini gets only what it takes."""
    check_gemini_schema(gemini_schema({"type": "object", "properties": {"x": schema}}))


def test_keeps_meaning():
    """References are written out, and optional values keep their type, choices and description."""
    mode = {"anyOf": [{"$ref": "#/$defs/Mode"}, {"type": "null"}], "description": "How"}
    schema = {"$defs": {"Mode": {"enum": ["a", "b"]}}, "properties": {"default": mode}, "required": ["default"]}
    assert gemini_schema(schema) == {
        "type": "object",
        "properties": {"default": {"type": "string", "description": "How", "enum": ["a", "b"]}},
        "required": ["default"],
    }


def test_recursion_is_bounded():
    """A schema that refers to itself many times does not blow up."""
    schema = {"type": "object", "properties": {f"p{number}": {"$ref": "#"} for number in range(20)}}
    assert json_size(gemini_schema(schema)) < 100 * json_size(schema)

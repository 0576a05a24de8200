"""Tools as functions that a model is offered."""

from collections.abc import Iterator, Mapping
from typing import Any

from jaeger_ai_gateway.parsing.json import JsonObject
from jaeger_ai_gateway.sidecar.toolbox import Tool

_PLAIN_KEYWORDS = ("description", "minimum", "maximum", "minItems", "maxItems", "minLength", "maxLength", "pattern")
# References can be recursive, or double a schema at each level.
_MAX_REFERENCES = 50
_MAX_DEPTH = 12


def declarations(tools: Mapping[str, Tool], provider: str) -> list[JsonObject]:
    declared = []
    for name, tool in tools.items():
        schema = gemini_schema(tool.schema) if provider == "gemini" else {"properties": {}, **tool.schema}
        parameters = {"parameters": schema} if "properties" in schema else {}
        declared.append({"name": name, "description": tool.description, **parameters})
    return declared


def gemini_schema(root: JsonObject) -> JsonObject:
    """Gemini takes a subset of OpenAPI 3.0, and refuses the whole request for one keyword outside it."""
    return _narrowed(root, root, iter(range(_MAX_REFERENCES)), 0)


def _narrowed(given: Any, root: JsonObject, references: Iterator[int], depth: int) -> JsonObject:
    def narrowed(part: object) -> JsonObject:
        return _narrowed(part, root, references, depth + 1)

    schema: JsonObject = given if isinstance(given, dict) and depth < _MAX_DEPTH else {}
    match schema:
        case {"$ref": str(pointer), **rest} if next(references, None) is not None:
            return narrowed(_at(root, pointer) | rest)
        case {"allOf": [dict(only)], **rest}:
            return narrowed(only | rest)
        case {"anyOf": list(choices), **rest} | {"oneOf": list(choices), **rest} if "type" not in rest:
            present = [each for each in choices if isinstance(each, dict) and each.get("type") != "null"]
            if len(present) > 1:
                return {"anyOf": [narrowed(each) for each in present], **_plain(rest)}
            return narrowed((present[0] if present else {}) | rest)

    values = [schema["const"]] if "const" in schema else schema.get("enum")
    result = {"type": _one_type(schema), **_plain(schema)}
    if result["type"] == "string" and isinstance(values, list) and (texts := [v for v in values if isinstance(v, str)]):
        result["enum"] = texts
    elif result["type"] == "array":
        result["items"] = narrowed(schema.get("items"))
    elif result["type"] == "object" and isinstance(properties := schema.get("properties"), dict) and properties:
        result["properties"] = {name: narrowed(each) for name, each in properties.items()}
        if isinstance(required := schema.get("required"), list):
            result["required"] = [name for name in properties if name in required]
    return result


def _one_type(schema: JsonObject) -> str:
    named = schema.get("type")
    implied = "object" if "properties" in schema else "array" if "items" in schema else "string"
    kinds = named if isinstance(named, list) else [named]
    return next((kind for kind in kinds if isinstance(kind, str) and kind != "null"), implied)


def _plain(schema: JsonObject) -> JsonObject:
    return {keyword: schema[keyword] for keyword in _PLAIN_KEYWORDS if keyword in schema}


def _at(root: JsonObject, pointer: str) -> JsonObject:
    value: object = root
    for key in pointer.split("/")[1:]:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}

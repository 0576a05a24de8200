"""An external tool's input schema reaches the model, so only its structure is let through."""

import re
from typing import Any

from jaeger_ai_gateway.parsing.errors import InvalidInput
from jaeger_ai_gateway.parsing.json import JsonObject, json_size

MAX_SCHEMA_SIZE = 16 * 1024
MAX_SCHEMA_DEPTH = 12

_NAME = re.compile(r"[\w$@.\[\]-]{1,64}", re.ASCII)
_REFERENCE = re.compile(r"#/(\$defs|definitions)/([\w.-]{1,64})", re.ASCII)
# An allowed value of a few words is a label. More could be an instruction.
_LABEL = re.compile(r"\S{0,64}|\S{1,20}( \S{1,20}){1,2}")
_TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")
_FORMATS = ("date-time", "date", "time", "duration", "email", "uri", "uuid", "hostname", "ipv4", "ipv6")
_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
_LENGTHS = ("minLength", "maxLength", "minItems", "maxItems")


def structure_only(schema: object) -> JsonObject:
    """Drops descriptions, titles, examples, defaults, patterns and unknown keywords. Raises `InvalidInput`."""
    if not isinstance(schema, dict) or schema.get("type") != "object":
        raise InvalidInput("its input schema is not of type object")
    stripped: JsonObject = _strip(schema, schema, 0)
    if json_size(stripped) > MAX_SCHEMA_SIZE:
        raise InvalidInput(f"its input schema is larger than {MAX_SCHEMA_SIZE} bytes")
    return stripped


def _strip(schema: Any, root: JsonObject, depth: int) -> Any:
    if isinstance(schema, bool):
        return schema
    _require(isinstance(schema, dict), "a subschema is not an object")
    _require(depth <= MAX_SCHEMA_DEPTH, f"it is nested deeper than {MAX_SCHEMA_DEPTH} levels")
    kept: JsonObject = {}
    for keyword, value in schema.items():
        match keyword:
            case "type":
                _require(all(name in _TYPES for name in (value if isinstance(value, list) else [value])), "bad type")
            case "properties" | "$defs" | "definitions":
                _require(isinstance(value, dict) and all(map(_is_name, value)), f"bad names in {keyword}")
                value = {name: _strip(item, root, depth + 1) for name, item in value.items()}
            case "required":
                _require(isinstance(value, list) and all(map(_is_name, value)), "bad names in required")
            case "items" | "additionalProperties":
                value = _strip(value, root, depth + 1)
            case "anyOf" | "oneOf" | "allOf" | "prefixItems":
                _require(isinstance(value, list) and bool(value), f"{keyword} is not a list")
                value = [_strip(item, root, depth + 1) for item in value]
            case "$ref":
                target = _REFERENCE.fullmatch(str(value))
                definitions = root.get(target[1]) if target else None
                _require(isinstance(definitions, dict) and bool(target and target[2] in definitions), "bad $ref")
            case _ if not _is_plain_constraint(keyword, value):
                continue
        kept[keyword] = value
    return kept


def _is_plain_constraint(keyword: str, value: object) -> bool:
    if keyword == "enum":
        return isinstance(value, list) and bool(value) and all(map(_is_label, value))
    return (
        (keyword == "const" and _is_label(value))
        or (keyword == "format" and value in _FORMATS)
        or (keyword in _BOUNDS and type(value) in (int, float))
        or (keyword in _LENGTHS and type(value) is int and value >= 0)
    )


def _is_name(name: object) -> bool:
    return isinstance(name, str) and _NAME.fullmatch(name) is not None


def _is_label(value: object) -> bool:
    return _LABEL.fullmatch(value) is not None if isinstance(value, str) else not isinstance(value, dict | list)


def _require(condition: bool, problem: str) -> None:
    if not condition:
        raise InvalidInput(f"its input schema is not valid: {problem}")

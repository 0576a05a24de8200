"""The JSON Schema of an attrs class, from the annotations that also structure it.

A string at the end of `Annotated` is the field's description. The schema stays within the subset that every
model provider takes: one type per field, no references.
"""

from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

import attrs

from jaeger_ai_gateway.parsing.json import JsonObject
from jaeger_ai_gateway.parsing.structuring import form_of

_TYPE_NAMES = {str: "string", int: "integer", float: "number", bool: "boolean", dict: "object"}


def json_schema(cls: type[Any]) -> JsonObject:
    fields = attrs.fields(cls)
    required = [field.name for field in fields if field.default is attrs.NOTHING]
    properties = {field.name: _schema_of(field.type) for field in fields}
    return {"type": "object", "properties": properties, **({"required": required} if required else {})}


def _schema_of(annotation: Any) -> JsonObject:
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        form = form_of(annotation)
        schema = form.schema if form else _schema_of(parts[0])
        return {**schema, "description": parts[-1]} if isinstance(parts[-1], str) else schema
    if origin in (Union, UnionType):
        (present,) = (part for part in parts if part is not NoneType)
        return _schema_of(present)
    if origin is tuple:
        return {"type": "array", "items": _schema_of(parts[0])}
    return {"type": _TYPE_NAMES[origin or annotation]}

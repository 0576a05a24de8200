"""Builds attrs classes from decoded JSON or YAML: configuration, tool arguments and chat requests.

Null is the same as an absent key. A class checks fields against each other by raising `InvalidInput` in
`__attrs_post_init__`, and lets unknown keys pass by setting `ignores_unknown_keys`.
"""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Annotated, Any, TypeVar, get_args, get_origin

import attrs
import cattrs
from cattrs.gen import make_dict_structure_fn

from jaeger_ai_gateway.parsing.errors import InvalidInput
from jaeger_ai_gateway.parsing.forms import Form, parse_boolean, parse_integer, parse_number, parse_text, shape_of
from jaeger_ai_gateway.parsing.text import clipped, nearest, quoted

T = TypeVar("T")
_Hook = Callable[[Any, Any], Any]

_MAX_REPORTED = 5
_COLLECTIONS: tuple[object, ...] = (tuple, dict)


def structure(data: object, cls: type[T]) -> T:
    """Raises `InvalidInput`, naming the path of each key at fault."""
    try:
        return _converter.structure(data, cls)
    except _FAULTS as error:
        raise InvalidInput("; ".join(islice(_problems(error, ""), _MAX_REPORTED))) from None


def form_of(annotation: Any) -> Form | None:
    if get_origin(annotation) is not Annotated:
        return None
    return next((extra for extra in get_args(annotation)[1:] if isinstance(extra, Form)), None)


class _BadItem(Exception):
    """Holds the item's index or key. Its cause says what is wrong."""


_FAULTS = (cattrs.BaseValidationError, InvalidInput, _BadItem)


def _below(path: str, step: object) -> str:
    return f"{path}[{step}]" if isinstance(step, int) else f"{path}.{clipped(str(step), 80)}".lstrip(".")


def _problems(error: BaseException, path: str) -> Iterator[str]:
    if isinstance(error, cattrs.ClassValidationError):
        located, unlocated = error.group_exceptions()
        for inner, note in located:
            yield from _problems(inner, _below(path, note.name))
        for inner in unlocated:
            yield from _problems(inner, path)
    elif isinstance(error, _BadItem) and error.__cause__:
        yield from _problems(error.__cause__, _below(path, error.args[0]))
    elif isinstance(error, KeyError):
        yield f"{path}: is required"
    elif isinstance(error, InvalidInput):
        yield f"{path}: {error}" if path else str(error)
    else:
        raise error


def _expect(value: Any, kind: type) -> Any:
    if not isinstance(value, kind):
        raise InvalidInput(f"must be {shape_of(kind())}, not {shape_of(value)}")
    return value


def _class_hook(cls: type[Any]) -> _Hook:
    build = make_dict_structure_fn(cls, _converter)
    names = attrs.fields_dict(cls).keys()
    is_strict = not getattr(cls, "ignores_unknown_keys", False)

    def hook(data: Any, _: Any) -> Any:
        given = {} if data is None else _expect(data, dict)
        unknown = [key for key in given if key not in names] if is_strict else []
        if unknown:
            raise InvalidInput(f"unknown key {quoted(unknown[0])}; the nearest is {nearest(str(unknown[0]), names)!r}")
        return build({key: value for key, value in given.items() if value is not None}, cls)

    return hook


def _collection_hook(annotation: Any) -> _Hook:
    """cattrs's own would take a string as a list of its characters, and keep an error for each of a million items."""
    types = [each for each in get_args(annotation) if each is not Ellipsis]
    *key_hooks, item_hook = map(_converter.get_structure_hook, types)

    def hook(data: Any, _: Any) -> Any:
        built = {}
        for step, item in _expect(data, dict).items() if key_hooks else enumerate(_expect(data, list)):
            try:
                built[key_hooks[0](step, types[0]) if key_hooks else step] = item_hook(item, types[-1])
            except _FAULTS as error:
                raise _BadItem(step) from error
        return built if key_hooks else tuple(built.values())

    return hook


def _form_hook(annotation: Any) -> _Hook:
    form = form_of(annotation)
    assert form is not None
    return lambda value, _: form.parse(value)


_converter = cattrs.Converter()
_converter.register_structure_hook(str, lambda value, _: parse_text(value))
_converter.register_structure_hook(int, lambda value, _: parse_integer(value))
_converter.register_structure_hook(float, lambda value, _: parse_number(value))
_converter.register_structure_hook(bool, lambda value, _: parse_boolean(value))
_converter.register_structure_hook_factory(attrs.has, _class_hook)
_converter.register_structure_hook_factory(lambda cls: get_origin(cls) in _COLLECTIONS, _collection_hook)
_converter.register_structure_hook_factory(lambda annotation: form_of(annotation) is not None, _form_hook)

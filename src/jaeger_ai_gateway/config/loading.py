"""From a YAML file and flags to a `Config`."""

import os
import re
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar

import yaml

from jaeger_ai_gateway.config.schema import Config
from jaeger_ai_gateway.parsing.errors import InvalidInput
from jaeger_ai_gateway.parsing.forms import parse_text
from jaeger_ai_gateway.parsing.structuring import structure

_REFERENCE = re.compile(r"\$\{(env|file):([^}]*)\}")
# YAML's aliases let a short file expand without bound.
_MAX_VALUES = 100_000


def load_config(path: str | None, overrides: Mapping[str, object] | None = None) -> Config:
    """`overrides` maps dotted keys, such as `jaeger.url`, to values that win over the file's. None sets nothing."""
    with _naming_the_file(path):
        document = _substitute(_read(path), "", iter(range(_MAX_VALUES))) if path else {}
        for key, value in (overrides or {}).items():
            if value is not None:
                document = _with_value(document, key.split("."), value)
        return structure(document, Config)


def read_values(path: str, *keys: str) -> list[str]:
    """The text of each dotted key, or "". The rest of the file may refer to secrets that only the service can read."""
    with _naming_the_file(path):
        document, values = _read(path), []
        for key in keys:
            value = document
            for step in key.split("."):
                value = value.get(step) if isinstance(value, dict) else None
            values.append(parse_text(_substitute(value or "", key, iter(range(_MAX_VALUES)))))
        return values


@contextmanager
def _naming_the_file(path: str | None) -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise InvalidInput(f"{path}: is nested too deeply, or refers to itself") from None
    except InvalidInput as error:
        raise InvalidInput(f"{path}: {error}" if path else str(error)) from None


class _Loader(yaml.SafeLoader):
    """Leaves scalars as text for each key's own type to read, so that a token such as 0123 or `no` stays as typed."""

    yaml_implicit_resolvers: ClassVar = {  # type: ignore[misc]
        first: [entry for entry in entries if entry[0].endswith((":null", ":merge"))]
        for first, entries in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }
    yaml_constructors: ClassVar = {
        tag: constructor
        for tag, constructor in yaml.SafeLoader.yaml_constructors.items()
        if tag is None or tag.endswith((":null", ":str", ":seq", ":map"))
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value if isinstance(node, yaml.MappingNode) else ():
            if str(key.value) in seen:
                raise InvalidInput(f"line {key.start_mark.line + 1}: the key {key.value!r} appears twice")
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def _read(path: str) -> object:
    try:
        return yaml.load(Path(path).read_bytes(), _Loader) or {}
    except OSError as error:
        raise InvalidInput(f"cannot be read: {error.strerror}") from error
    except yaml.MarkedYAMLError as error:
        # The library's own message quotes the line, which may hold a secret.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InvalidInput(f"line {line}: not valid YAML: {error.problem}") from None
    except yaml.reader.ReaderError as error:
        raise InvalidInput(f"not YAML in UTF-8: {error.reason}") from None


def _substitute(value: object, path: str, allowance: Iterator[int]) -> object:
    if next(allowance, None) is None:
        raise InvalidInput(f"expands to more than {_MAX_VALUES} values")
    if isinstance(value, dict):
        return {key: _substitute(item, f"{path}.{key}".lstrip("."), allowance) for key, item in value.items()}
    if isinstance(value, list):
        return [_substitute(item, f"{path}[{index}]", allowance) for index, item in enumerate(value)]
    if isinstance(value, str):
        if "\0" in value:
            raise InvalidInput(f"{path}: must not hold a NUL character")
        return _REFERENCE.sub(lambda match: _resolve(match[1], match[2], path), value)
    return value


def _resolve(kind: str, target: str, path: str) -> str:
    if kind == "file":
        try:
            return Path(target).read_text(encoding="utf-8-sig").strip()
        except (OSError, ValueError) as error:
            raise InvalidInput(f"{path}: cannot read {target}: {getattr(error, 'strerror', 'not UTF-8')}") from None
    name, has_default, default = target.partition(":-")
    if name not in os.environ and not has_default:
        raise InvalidInput(f"{path}: the environment variable {name} is not set")
    return os.environ.get(name) or default


def _with_value(block: object, keys: list[str], value: object) -> object:
    if not keys:
        return value
    if not isinstance(block, dict | None):
        return block  # Structuring reports it.
    block = block or {}
    return {**block, keys[0]: _with_value(block.get(keys[0]), keys[1:], value)}

"""The man pages are the reference, so they must name every flag and key, and no other."""

import argparse
import re
import subprocess
from typing import Annotated, get_args, get_origin

import attrs
import pytest

from jaeger_ai_gateway.cli import exit_codes
from jaeger_ai_gateway.cli.parser import build_parser
from jaeger_ai_gateway.config.schema import Config
from jaeger_ai_gateway.parsing.structuring import structure
from tests.support.programs import REPOSITORY, system_program

_COMMANDS_PAGE = REPOSITORY / "man/jaeger-ai-gateway.8.scd"
_KEYS_PAGE = REPOSITORY / "man/jaeger-ai-gateway.yaml.5.scd"
(_COMMANDS,) = (each.choices for each in build_parser()._actions if isinstance(each, argparse._SubParsersAction))


def _section(title):
    return re.search(rf"^#+ {title}\n(.*?)^#", _COMMANDS_PAGE.read_text(), re.DOTALL | re.MULTILINE)[1]


def _keys(annotation, path=""):
    """Each key below a type with its field, as the page spells it. A block has no entry of its own."""
    parts = get_args(annotation)
    if attrs.has(annotation):
        for field in attrs.fields(annotation):
            key = f"{path}.{field.name}".lstrip(".")
            yield from list(_keys(field.type, key)) or [(key, field)]
    elif get_origin(annotation) is Annotated:
        yield from _keys(parts[0], path)
    elif get_origin(annotation) is dict:
        yield from _keys(parts[1], f"{path}.{'TOOL' if path.endswith('.tools') else 'NAME'}")
    else:
        for part in parts:
            yield from _keys(part, f"{path}[]" if get_origin(annotation) is tuple else path)


def _documented_keys():
    """What stands in brackets after each key."""
    entries = re.findall(r"^(\*.*\*)(?: \((.*)\))?\n\t", _KEYS_PAGE.read_text(), re.MULTILINE)
    return {key: note for keys, note in entries for key in re.findall(r"\*([^*]+)\*", keys)}


@pytest.mark.parametrize("command", _COMMANDS)
def test_every_flag(command):
    """Each command's section has an entry for each of its flags."""
    section = _section(command)
    if "FINDING THE GATEWAY" in " ".join(section.split()):
        section += _section("FINDING THE GATEWAY")
    flags = {flag for action in _COMMANDS[command]._actions for flag in action.option_strings} - {"-h", "--help"}
    assert set(re.findall(r"^\*(--[\w-]+)\*.*\n\t", section, re.MULTILINE)) == flags


def test_every_exit_code():
    """Scripts can look each one up."""
    codes = {str(value) for name, value in vars(exit_codes).items() if name.isupper()}
    assert set(re.findall(r"\*(\d+)\*", _section("EXIT STATUS"))) == codes


def test_every_key():
    """Two blocks have an entry too, as there is something to say of each as a whole."""
    assert _documented_keys().keys() == dict(_keys(Config)).keys() | {"auth", "external_servers.NAME.tools"}


def test_every_default():
    """A default on the page, read as the file would be, is the one in the code."""
    documented = _documented_keys()
    for key, field in _keys(Config):
        note = documented[key].removeprefix("default: ")
        if field.default is attrs.NOTHING:
            assert note == "required", key
        elif isinstance(field.default, attrs.Factory):
            assert bool(note) == bool(field.default.factory()), key
        elif note:
            written = note.strip("[]").split(", ") if note.startswith("[") else note
            assert structure(written, field.type) == field.default, key
        else:
            assert field.default in ("", ()), key


@pytest.mark.parametrize("page", [_COMMANDS_PAGE, _KEYS_PAGE], ids=lambda page: page.name)
def test_well_formed(page):
    """It builds, and mandoc finds no error in it."""
    built = subprocess.run([system_program("scdoc")], input=page.read_bytes(), capture_output=True, check=True)
    subprocess.run([system_program("mandoc"), "-Tlint", "-Werror"], input=built.stdout, check=True)

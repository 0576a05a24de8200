"""PyInstaller's recipe for the single executable."""

import re
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from PyInstaller.utils.hooks import collect_data_files, collect_submodules, copy_metadata

NAME = "jaeger-ai-gateway"
PACKAGE = "jaeger_ai_gateway"
# readline is under the GPL. Nothing here prompts, draws or tests.
UNUSED_STANDARD_MODULES = ["readline", "tkinter", "curses", "sqlite3", "unittest", "pydoc_data"]
# What is read at run time, such as OpenTelemetry's entry points, and the licences.
KEPT_METADATA = re.compile(r"METADATA|entry_points\.txt|(?i:licen[cs]e|copying|notice).*")


def needed_by(name, extras=()):
    """The distribution, and all that it needs at run time."""
    yield canonicalize_name(name)
    for required in map(Requirement, metadata.requires(name) or ()):
        if not required.marker or any(required.marker.evaluate({"extra": extra}) for extra in ("", *extras)):
            yield from needed_by(required.name, required.extras)


needed = set(needed_by(NAME))
# Libraries import what they find, so the development tools beside them would be bundled too.
unneeded_modules = [
    module
    for module, owners in metadata.packages_distributions().items()
    if needed.isdisjoint(map(canonicalize_name, owners))
]
metadata_files = [
    (str(entry), f"{folder}/{entry.name}" if entry.is_dir() else folder)
    for name in sorted(needed)
    for source, folder in copy_metadata(name)
    for entry in Path(source).iterdir()
    if KEPT_METADATA.fullmatch(entry.name)
]

analysis = Analysis(
    ["executable.py"],
    datas=collect_data_files(PACKAGE) + metadata_files,
    # Commands are imported by name, and so are the submodules of attrs.
    hiddenimports=[module for package in (PACKAGE, "attr", "attrs") for module in collect_submodules(package)],
    excludes=UNUSED_STANDARD_MODULES + unneeded_modules,
)
EXE(PYZ(analysis.pure), analysis.scripts, analysis.binaries, analysis.datas, name=NAME, strip=True, upx=False)

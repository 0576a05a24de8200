"""Skills: Markdown playbooks, ours and the operator's. All are read at start and reload, so no call touches a path."""

import os
import posixpath
from collections.abc import Mapping
from pathlib import Path

import attrs

from jaeger_ai_gateway.parsing.errors import InvalidInput
from jaeger_ai_gateway.parsing.text import nearest, quoted

INDEX = "SKILL.md"
MAX_FILE_SIZE = 512 * 1024
MAX_FILES = 2000

_OWN_FOLDER = Path(__file__).with_name("playbooks")
_CUSTOM = "custom/"
_CUSTOM_LINK = f"\n## This site\n\n- [This site's own playbooks]({_CUSTOM}{INDEX}): read these first.\n"


@attrs.frozen
class Skills:
    _files: Mapping[str, str | InvalidInput]  # A file that cannot be served keeps its reason.

    def read(self, path: str) -> str:
        wanted = posixpath.normpath(path.strip().replace("\\", "/"))
        found = self._files.get(wanted) or self._files.get(posixpath.normpath(f"{wanted}/{INDEX}"))
        if found is None:
            similar = nearest(wanted, self._files)
            raise InvalidInput(f"path: there is no skill {quoted(path)}; the nearest is {similar}; see {INDEX}")
        if isinstance(found, InvalidInput):
            raise InvalidInput(f"path: {found}")
        return found

    def own(self) -> dict[str, str]:
        """The bundled playbooks by name, without the index."""
        paths = (path for path in sorted(self._files) if path.endswith(f"/{INDEX}") and not path.startswith(_CUSTOM))
        return {posixpath.dirname(path): self.read(path) for path in paths}


def load_skills(skills_dir: str) -> Skills:
    files = _read_folder(_OWN_FOLDER)
    if skills_dir:
        custom = _read_folder(Path(skills_dir))
        if not isinstance(index := custom.get(INDEX), str):
            raise InvalidInput(f"ai.mcp.skills_dir: {index or f'{skills_dir} must be a folder that holds a {INDEX}'}")
        files |= {_CUSTOM + path: text for path, text in custom.items()}
        files[INDEX] = f"{files[INDEX]}{_CUSTOM_LINK}"
    return Skills(files)


def _read_folder(folder: Path) -> dict[str, str | InvalidInput]:
    root = folder.resolve()
    files: dict[str, str | InvalidInput] = {}
    for directory, folders, names in os.walk(root):
        folders[:] = [name for name in folders if not name.startswith(".")]
        for file in (Path(directory, name) for name in names if not name.startswith(".")):
            if file.is_file() and file.resolve().is_relative_to(root):
                path = file.relative_to(root).as_posix()
                files[path] = _read_file(file, path)
        if len(files) > MAX_FILES:
            raise InvalidInput(f"ai.mcp.skills_dir: {folder} holds more than {MAX_FILES} files")
    return files


def _read_file(file: Path, path: str) -> str | InvalidInput:
    try:
        if file.stat().st_size > MAX_FILE_SIZE:
            return InvalidInput(f"{path} is larger than {MAX_FILE_SIZE // 1024} KiB")
        return file.read_text(encoding="utf-8-sig") or "\n"
    except (OSError, UnicodeError) as error:
        return InvalidInput(f"{path} cannot be read: {getattr(error, 'strerror', 'it is not UTF-8')}")

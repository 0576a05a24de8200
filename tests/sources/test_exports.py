import codecs
import gzip
import json
import os
import pty
import sys
import termios

import pytest

from jaeger_ai_gateway.parsing.errors import InvalidInput
from jaeger_ai_gateway.sources.exports import read_exports
from jaeger_ai_gateway.traces.masking import Masker
from tests.support.spans import otlp, span

PARENT, CHILD = (json.dumps(otlp([each], "abc", 10**18)) for each in (span(1), span(2, 1)))
LINES = f"{PARENT}\n{CHILD}\n".encode()


def depths(*paths, max_size=10**6):
    (trace,) = read_exports([str(path) for path in paths], Masker(), max_size)
    return [each.depth for each in trace.spans]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", LINES),
        ("a.json", codecs.BOM_UTF8 + LINES.replace(b"\n", b"\r\n\r\n")),
        ("A.JSON.GZ", gzip.compress(LINES)),
        ("a.txt", f"[{PARENT}, {CHILD}]".encode()),
        ("a.json", "\n".join(json.dumps(json.loads(each), indent=2) for each in (PARENT, CHILD)).encode()),
        ("a.json", LINES + LINES),
    ],
    ids=["lines", "windows", "gzip", "array", "indented", "exported twice"],
)
def test_forms(tmp_path, name, content):
    """However an export was saved, it gives the same trace."""
    (tmp_path / name).write_bytes(content)
    assert depths(tmp_path / name) == [0, 1]


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_bar(tmp_path, monkeypatch, is_terminal):
    """A terminal shows a bar while the files are read, and is clear of it afterwards. A log gets none."""
    (tmp_path / "a.jsonl").write_bytes(LINES)
    screen, device = pty.openpty() if is_terminal else os.pipe()
    if is_terminal:
        termios.tcsetwinsize(device, (24, 80))
    with os.fdopen(device, "w") as stderr, os.fdopen(screen, "rb", buffering=0) as shown:
        monkeypatch.setattr(sys, "stderr", stderr)
        depths(tmp_path)
        print("done", file=stderr, flush=True)
        output = b""
        while b"done" not in output:
            output += shown.read(4096)
    assert (b"Reading traces" in output) == is_terminal
    assert output.rstrip().rpartition(b"\r")[2] == b"done"


def test_folders(tmp_path):
    """A trace may be spread over a folder's files. Other files there are passed over."""
    (tmp_path / "later").mkdir()
    others = {"notes.md": "x", "manifest.json": '{"answer": 1}', "._a.json": "\0", "rotated.jsonl": ""}
    for name, content in {"a.json": PARENT, "later/b.ndjson": CHILD, **others}.items():
        (tmp_path / name).write_text(content)
    assert depths(tmp_path) == depths(tmp_path, tmp_path / "a.json") == [0, 1]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.json", LINES + b"// note", "on line 3"),
        ("a.json", LINES[:-20], "not JSON"),
        ("a.json", LINES.decode().encode("utf-16"), "UTF-8"),
        ("a.json", b'{"answer": 1}', "holds no traces"),
        ("a.json", b'{"data": []}', "no traces found"),
        ("a.json", b'{"data": [{"spans": [{"spanID": "1"}]}]}', "startTime"),
        ("a.json", b'{"result":' * 10_000, "nested too deeply"),
        ("a.json.gz", LINES, "cannot be read"),
        ("a.json.gz", gzip.compress(LINES)[:-9], "cannot be read"),
        ("a.json.gz", gzip.compress(b" " * 10**7), "limits.trace_file_size"),
        ("a.json", None, "No such file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unreadable(tmp_path, name, content, cause):
    """An unreadable file gets an error that names it and the cause."""
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InvalidInput, match=f"{name}: .*{cause}"):
        depths(tmp_path / name)

"""Reads exported trace files and folders from disk."""

import gzip
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import structlog
from tqdm import tqdm

from jaeger_ai_gateway.parsing.errors import InvalidInput
from jaeger_ai_gateway.traces.collector import SpanCollector
from jaeger_ai_gateway.traces.decoding import NotTraces, collect_spans
from jaeger_ai_gateway.traces.masking import Masker
from jaeger_ai_gateway.traces.trace import Trace

_SUFFIXES = (".json", ".jsonl", ".ndjson")
_BAR = "Reading traces {percentage:3.0f}% |{bar}| {elapsed}"
_DECODING_SHARE = 0.8  # Linking the spans is the rest.
_READ_SIZE = 4 * 1024 * 1024

_log = structlog.get_logger()


def read_exports(paths: Sequence[str], masker: Masker, max_file_size: int) -> list[Trace]:
    """Raises `InvalidInput`, naming the file. In a folder, JSON that is about something else is passed over."""
    files = {file: file != Path(path) for path in paths for file in _files_at(Path(path))}
    collector = SpanCollector(masker)
    # Only on a terminal. It shows at once, since parsing one file's JSON reports no progress.
    with tqdm(total=len(files), bar_format=_BAR, disable=None, leave=False) as bar:
        for file, is_in_folder in files.items():
            try:
                collect_spans(_read(file, max_file_size), collector, lambda share: bar.update(share * _DECODING_SHARE))
            except InvalidInput as error:
                if not (is_in_folder and isinstance(error, NotTraces)):
                    raise InvalidInput(f"{file}: {error}") from error
                bar.clear()
                _log.info("file passed over", file=str(file), reason="holds no traces")
        if traces := collector.traces():
            return traces
    raise InvalidInput(f"{', '.join(paths)}: no traces found in files that end in {', '.join(_SUFFIXES)} or .gz")


def _files_at(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    for file in sorted(path.rglob("*")):
        is_hidden = any(part.startswith(".") for part in file.relative_to(path).parts)
        if file.name.lower().removesuffix(".gz").endswith(_SUFFIXES) and file.is_file() and not is_hidden:
            yield file


def _read(file: Path, max_size: int) -> bytearray:
    content = bytearray()
    try:
        with gzip.open(file) if file.suffix.lower() == ".gz" else file.open("rb") as stream:
            while chunk := stream.read(_READ_SIZE):
                content += chunk
                if len(content) > max_size:
                    raise InvalidInput(f"holds more than {max_size} bytes (limits.trace_file_size)")
    except (OSError, EOFError, zlib.error) as error:
        raise InvalidInput(f"cannot be read: {getattr(error, 'strerror', None) or error}") from error
    return content

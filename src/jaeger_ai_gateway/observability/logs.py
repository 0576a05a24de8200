"""Sets up structlog: native fields under journald, JSON in a pipe, readable lines on a terminal."""

import logging
import os
import sys
from collections.abc import Callable
from contextlib import suppress

import msgspec
import structlog
from structlog.typing import EventDict

from jaeger_ai_gateway.observability.terminal import inert
from jaeger_ai_gateway.parsing.text import clipped
from jaeger_ai_gateway.parsing.times import format_instant, now_us

_IDENTIFIER = "jaeger-ai-gateway"
_SEVERITIES = {"debug": 7, "info": 6, "warning": 4, "error": 3, "critical": 2}  # As in syslog.


def set_up_logs(level: str = "info", form: str = "auto", scrub: Callable[[str], str] = str) -> None:
    """May be called again on a reload. `scrub` masks secrets in text that the gateway did not write itself."""
    if form == "auto":
        form = "journald" if _is_logging_to_journal() else "console" if sys.stderr.isatty() else "json"
    _sink.write = _journal_writer() if form == "journald" else _console_writer() if form == "console" else _write_json
    _sink.severity = _SEVERITIES[level]
    _sink.scrub = scrub
    structlog.configure(
        processors=[_sink], logger_factory=structlog.ReturnLoggerFactory(), cache_logger_on_first_use=True
    )
    # Below warnings, libraries log URLs with route ids in them, and whole messages.
    logging.basicConfig(handlers=[_LibraryLogs()], level=logging.WARNING, force=True)
    logging.captureWarnings(True)


class _Sink:
    """The one processor. Loggers keep it, so a reload changes it in place."""

    write: Callable[[EventDict], None]
    severity: int
    scrub: Callable[[str], str]

    def __call__(self, logger: object, level: str, entry: EventDict) -> str:
        if _SEVERITIES[level] <= self.severity:
            if "exc_info" in entry:
                entry = structlog.processors.format_exc_info(logger, level, entry)
                entry["exception"] = self.scrub(entry.get("exception", ""))
            # A full disk or a closed pipe must not fail the request that is being logged.
            with suppress(OSError):
                fields = {key: _encodable(value) for key, value in entry.items() if value is not None}
                self.write({"level": level, **fields})
        return ""


_sink = _Sink()


def _encodable(value: object) -> object:
    """A file's name need not be Unicode."""
    return value.encode(errors="backslashreplace").decode() if isinstance(value, str) else value


class _LibraryLogs(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        entry = {"event": clipped(_sink.scrub(record.getMessage()), 300), "logger": record.name}
        level = "warning" if record.levelno < logging.ERROR else "error"
        _sink(None, level, {**entry, "exc_info": record.exc_info} if record.exc_info else entry)


def _write_json(entry: EventDict) -> None:
    line = msgspec.json.encode({"time": format_instant(now_us()), **entry}, enc_hook=str)
    sys.stderr.write(line.decode() + "\n")


def _console_writer() -> Callable[[EventDict], None]:
    colors = sys.stderr.isatty() and not os.environ.get("NO_COLOR")
    # With repr, a caller's control characters stay text.
    render = structlog.dev.ConsoleRenderer(colors=colors, repr_native_str=True, sort_keys=False)
    stamp = structlog.processors.TimeStamper("%H:%M:%S", utc=False)

    def write(entry: EventDict) -> None:
        unquoted = {key: inert(str(entry[key])) for key in ("event", "exception") if key in entry}
        sys.stderr.write(render(None, "", stamp(None, "", {**entry, **unquoted})) + "\n")

    return write


def _journal_writer() -> Callable[[EventDict], None]:
    from logging_journald import JournaldTransport

    transport = JournaldTransport(connected=False)
    summarize = structlog.processors.KeyValueRenderer()

    def write(entry: EventDict) -> None:
        fields = {key: value for key, value in entry.items() if key not in ("level", "event")}
        message = f"{entry['event']} {summarize(None, '', fields)}".rstrip()
        head = {"message": message, "priority": _SEVERITIES[entry["level"]], "syslog_identifier": _IDENTIFIER}
        try:
            transport.send([*head.items(), ("event", entry["event"]), *fields.items()])
        except OSError:
            _write_json(entry)

    return write


def _is_logging_to_journal() -> bool:
    standard_error = os.fstat(2)
    return os.environ.get("JOURNAL_STREAM") == f"{standard_error.st_dev}:{standard_error.st_ino}"

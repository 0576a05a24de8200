"""The entry point. The command NAME is the function `run` of the module `cli/NAME.py`."""

import importlib
import signal
import sys
from collections.abc import Sequence

from jaeger_ai_gateway.cli import exit_codes
from jaeger_ai_gateway.cli.errors import CommandError
from jaeger_ai_gateway.cli.parser import PROGRAM, build_parser
from jaeger_ai_gateway.parsing.errors import InvalidInput
from jaeger_ai_gateway.wire.failures import CannotListen, first_error


def main(argv: Sequence[str] | None = None) -> int:
    options = build_parser().parse_args(argv)
    if options.command == "serve" and not options.stdio:
        # A reload asked for during the slow imports waits until the daemon can take it.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP])
    try:
        exit_code: int = importlib.import_module(f"{__package__}.{options.command}").run(options)
    except* KeyboardInterrupt:
        exit_code = exit_codes.INTERRUPTED
    except* (CommandError, InvalidInput, CannotListen) as errors:
        error = first_error(errors)
        print(f"{PROGRAM}: {error}", file=sys.stderr)
        usual = exit_codes.UNAVAILABLE if isinstance(error, CannotListen) else exit_codes.BAD_CONFIG
        exit_code = error.exit_code if isinstance(error, CommandError) else usual
    return exit_code

import signal
from argparse import Namespace
from functools import partial

import trio

from jaeger_ai_gateway.cli import exit_codes
from jaeger_ai_gateway.cli.sidecar_secret import with_sidecar_secret
from jaeger_ai_gateway.config.loading import load_config
from jaeger_ai_gateway.daemon.process import run_daemon
from jaeger_ai_gateway.daemon.stdio import serve_stdio


def run(options: Namespace) -> int:
    overrides = {
        "listen": options.listen,
        "jaeger.url": options.jaeger_url,
        "traces": options.traces or ([] if options.jaeger_url else None),
        "ai.agent_url": options.agent_url,
    }
    load = partial(with_sidecar_secret, partial(load_config, options.config, overrides), options.sidecar_secret_file)
    if options.stdio:
        # A read of standard input cannot be cancelled, so KeyboardInterrupt would wait for the next line.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        trio.run(serve_stdio, load())
    else:
        trio.run(run_daemon, load)
    return exit_codes.SUCCESS

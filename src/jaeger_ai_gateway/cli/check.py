from argparse import Namespace

from jaeger_ai_gateway.cli import exit_codes
from jaeger_ai_gateway.config.loading import load_config
from jaeger_ai_gateway.daemon.generations import build_generation
from jaeger_ai_gateway.observability.logs import set_up_logs
from jaeger_ai_gateway.parsing.errors import InvalidInput


def run(options: Namespace) -> int:
    set_up_logs("warning")
    config = load_config(options.config)
    try:
        build_generation(config)
    except InvalidInput as error:
        raise InvalidInput(f"{options.config}: {error}") from error
    print(f"{options.config} is valid")
    return exit_codes.SUCCESS

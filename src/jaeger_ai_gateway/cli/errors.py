from jaeger_ai_gateway.cli import exit_codes


class CommandError(Exception):
    """Ends a command with one line on standard error."""

    def __init__(self, message: str, exit_code: int = exit_codes.FAILURE) -> None:
        super().__init__(message)
        self.exit_code = exit_code

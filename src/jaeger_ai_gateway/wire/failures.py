"""Saying in a few words why a connection failed."""

import os
import socket
import ssl


class CannotListen(Exception):
    def __init__(self, address: object, error: OSError) -> None:
        super().__init__(f"cannot listen on {address}: {describe_failure(error)}")


def first_error(error: BaseException) -> BaseException:
    """Unwraps the groups that nurseries put around an error."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def describe_failure(error: BaseException) -> str:
    """The innermost cause. Libraries wrap 'connection refused' in layers that say less."""
    while True:
        error = first_error(error)
        if isinstance(error, ssl.SSLError | socket.gaierror):
            return str(error.strerror or error)
        if isinstance(error, OSError) and error.errno:
            return os.strerror(error.errno).lower()
        inner = error.__cause__ or error.__context__
        if inner is None:
            return str(error) or type(error).__name__
        error = inner

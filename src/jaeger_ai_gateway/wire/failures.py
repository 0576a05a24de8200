"""Saying in a few words why a connection failed."""

import os
import socket
import ssl


def describe_failure(error: BaseException) -> str:
    """The innermost cause. Libraries wrap 'connection refused' in layers that say less."""
    while True:
        if isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        elif isinstance(error, ssl.SSLError | socket.gaierror):
            return str(error.strerror or error)
        elif isinstance(error, OSError) and error.errno:
            return os.strerror(error.errno).lower()
        elif inner := error.__cause__ or (None if error.__suppress_context__ else error.__context__):
            error = inner
        else:
            return str(error) or type(error).__name__

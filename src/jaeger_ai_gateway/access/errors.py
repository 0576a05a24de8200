class NotAuthenticated(Exception):
    """The request's credentials are missing or not accepted. The message holds none of them."""


class Forbidden(Exception):
    """The caller is known, and may not do this."""


class IssuerUnavailable(Exception):
    """A token could not be checked, through no fault of the caller."""


class CallerChanged(Exception):
    """A page that was opened by one caller now sends the credentials of another."""

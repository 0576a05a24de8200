"""The HTTP handler, with one module per endpoint."""

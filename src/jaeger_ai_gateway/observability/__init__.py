"""The gateway's own logs, spans and metrics."""

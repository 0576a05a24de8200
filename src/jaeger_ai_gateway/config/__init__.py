"""The configuration: frozen classes, loading and validation."""

"""The router, the catalog, and the telemetry, UI and external tools."""

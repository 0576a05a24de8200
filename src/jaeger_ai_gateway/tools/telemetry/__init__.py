"""The telemetry tools, one per module. `tools/catalog.py` lists them."""

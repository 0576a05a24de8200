"""Wire-level code that the gateway and the sidecars share."""

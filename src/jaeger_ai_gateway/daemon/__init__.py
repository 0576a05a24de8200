"""Start, reload, probes, shutdown, systemd, and the set-up of logs and telemetry."""

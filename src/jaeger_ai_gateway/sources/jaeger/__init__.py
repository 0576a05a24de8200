"""Jaeger over HTTP, from 1.31 on."""

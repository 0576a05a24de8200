"""The span model and the decoders."""

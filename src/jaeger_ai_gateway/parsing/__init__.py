"""Turns what people, models and peers send into typed values, or into an error that names the cause."""

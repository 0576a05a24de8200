class InvalidInput(ValueError):
    """Input that its sender can mend. The message names the cause, and is safe to show to the sender."""

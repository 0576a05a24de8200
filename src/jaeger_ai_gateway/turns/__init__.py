"""The turn: one chat request, with one ACP session."""

"""Serves any stdio ACP agent on the WebSocket, with a process of its own for each turn."""

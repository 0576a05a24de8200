"""The bundled agents. They know the gateway only through ACP and the announced URL."""

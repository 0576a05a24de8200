"""The bundled agents. They know the gateway only through ACP and the MCP URL that it announces.

`server` accepts connections for all three. `model` and `offline` answer in this process, through `sessions`;
`bridge` hands each turn to another program.
"""

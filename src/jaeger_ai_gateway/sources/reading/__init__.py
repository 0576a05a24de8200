"""True answers from a store that can neither count nor promise an order. `docs/volume.md` explains it for users.

`searcher` asks a store only what it can answer, and checks what comes back. `scope` finds which services must be asked.
`intervals` samples time, `census` reads the rare traces whole, and `sampling` joins both into a weighted sample.
`latest` finds the newest matches, and `kinds` the kinds of a service's spans.
"""

"""Masks secrets in span text. The decoders apply it, so no tool can see what it hides.

Most secrets are known by the name that they stand under. Two rules decide, wherever the pair was found: `names` says
what a name holds, and `values` says whether this value can be such a thing. The readers only find the pairs, each in
one syntax: `literals` (JSON), `pairs` (URL queries, headers, logs), `commands` and `sql`. A few secrets are known by
their own shape, in `shapes`.

`finder` runs the readers over a text. It takes off one layer of `escapes` at a time and searches again, so a secret
is found at any nesting. Readers report places, and only those are replaced: the rest stays byte for byte.
"""

from jaeger_ai_gateway.traces.masking.masker import Masker

__all__ = ["Masker"]

"""The messages of one turn, kept within the model's context window. No I/O."""

from collections.abc import Iterator, Mapping, Sequence

from jaeger_ai_gateway.parsing.json import JsonObject, json_size
from jaeger_ai_gateway.parsing.text import clipped

# JSON full of ids and numbers takes more tokens than prose, which has about four bytes to a token.
BYTES_PER_TOKEN = 3
DROPPED = "[This result was dropped to save room. Call the tool again if you need it.]"

_SHORTEST_RESULT = 400


class Transcript:
    def __init__(self, instructions: str, texts: Sequence[str]) -> None:
        """The last of `texts` is the question. The others are its context."""
        self._texts = list(texts)
        # One user message, since many chat templates insist that speakers alternate.
        self._asked = {"role": "user", "content": "\n\n".join(texts)}
        self.messages: list[JsonObject] = [{"role": "system", "content": instructions}, self._asked]
        self._old_results: list[JsonObject] = []
        self._new_results: list[JsonObject] = []

    @property
    def size(self) -> int:
        return json_size(self.messages)

    def add_step(self, reply: JsonObject, results: Mapping[str, str]) -> None:
        """Takes a result for each call of the reply, by its id."""
        self._old_results += self._new_results
        self._new_results = [
            {"role": "tool", "tool_call_id": call_id, "content": text or "(empty)"} for call_id, text in results.items()
        ]
        self.messages += [reply, *self._new_results]

    def shrink_to(self, room: int) -> bool:
        """Returns whether anything was cut. No message is removed, so each call keeps its result."""
        excess = before = self.size - room
        cuts = self._cuts()
        while excess > 0 and (cut := next(cuts, None)):
            message, shorter = cut
            excess -= json_size(message["content"]) - json_size(shorter)
            message["content"] = shorter
        return excess < before

    def _cuts(self) -> Iterator[tuple[JsonObject, str]]:
        """What can go, least missed first: old results, the question's context, the ends of the newest results."""
        yield from ((result, DROPPED) for result in self._old_results if len(result["content"]) > len(DROPPED))
        while len(self._texts) > 1:
            self._texts.remove(max(self._texts[:-1], key=len))
            yield self._asked, "\n\n".join(["[Some earlier context was dropped to save room.]", *self._texts])
        whole = [(result, result["content"]) for result in self._new_results]
        length = max((len(text) for _, text in whole), default=0)
        while (length := length * 3 // 4) >= _SHORTEST_RESULT:
            yield from ((result, clipped(text, length)) for result, text in whole if len(text) > length + 50)

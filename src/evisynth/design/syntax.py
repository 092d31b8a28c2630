"""A formula's text as a tree. Only arithmetic and a few named functions exist; nothing is run."""

import re
from dataclasses import dataclass, field

from evisynth.core.errors import EvisynthError

EXAMPLE = "log(rt) ~ condition + (1 + condition | subject) + (1 + condition | item)"

_TOKEN = re.compile(
    r"(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?(?![\w.]))"
    r"|(?P<name>[\w.]+(?: +[^\W\d][\w.]*)*)"
    r"|`(?P<quoted>[^`]+)`"
    r"|(?P<sign>\|\||[~|+\-*/:^(),=])"
    r"|(?P<other>\S)"
)
_STRENGTH = {"~": 1, "|": 2, "||": 2, "+": 3, "-": 3, "*": 4, "/": 4, ":": 5, "^": 7}  # as in R
_NEGATION = 6
_MAX_TOKENS = 300


@dataclass(frozen=True)
class Node:
    """A number, a name, a function call, a negation or an operator, with the text it came from."""

    kind: str
    word: str = ""  # the number, or the name of the column or function
    parts: tuple["Node", ...] = ()
    text: str = field(default="", compare=False)

    def names(self) -> list[str]:
        """The columns that it refers to."""
        if self.kind == "name":
            return [self.word]
        return [name for part in self.parts for name in part.names()]

    def order(self, largest: int) -> int:
        """A call's second argument: a degree, a number of columns or a lag."""
        word = self.parts[1].word if len(self.parts) > 1 else "1"
        if word not in map(str, range(1, largest + 1)):
            raise refusal(f"'{self.text}' needs a whole number from 1 to {largest} after its comma")
        return int(word)


def refusal(problem: str) -> EvisynthError:
    return EvisynthError(f"The formula cannot be used: {problem}.", f'Write it like "{EXAMPLE}".')


def parse(text: str) -> Node:
    parser = _Parser(" ".join(text.replace("−", "-").split()))
    tree = parser.expression(0)
    parser.expect("")
    return tree


class _Parser:
    def __init__(self, text: str) -> None:
        self.text, self.tokens, self.at = text, list(_TOKEN.finditer(text)), 0
        if len(self.tokens) > _MAX_TOKENS:
            raise refusal(f"it is over the limit of {_MAX_TOKENS} names and signs")
        for token in self.tokens:
            if token["other"]:
                raise refusal(
                    f"{token['other']!r} has no meaning in a formula; "
                    "a column name that holds it goes in `backticks`"
                )

    @property
    def next(self) -> str:
        return self.tokens[self.at][0] if self.at < len(self.tokens) else ""

    def expect(self, word: str) -> None:
        if self.next != word:
            raise self._unexpected(f"'{word}'" if word else "an operator such as +")
        self.at += 1

    def expression(self, weakest: int) -> Node:
        start, tree = self.at, self._operand()
        while (strength := _STRENGTH.get(self.next, 0)) > weakest:
            operator = self.next
            self.at += 1
            right = self.expression(_NEGATION if operator == "^" else strength)
            tree = self._node(start, operator, "", tree, right)
        return tree

    def _operand(self) -> Node:
        start, word = self.at, self.next
        if not word or (self.tokens[start]["sign"] and word not in ("(", "-")):
            raise self._unexpected("a column name")
        token = self.tokens[start]
        self.at += 1
        if word == "-":
            return self._node(start, "negation", "", self.expression(_NEGATION))
        if word == "(":
            return self._enclosed()
        if token["name"] and self.next == "(":
            if word == "cbind":
                raise EvisynthError(
                    "Counts of successes and failures, as in cbind(), cannot be fitted.",
                    "Give one row for each trial, with 1 for a success and 0 for a failure.",
                )
            self.at += 1
            return self._node(start, "call", word, *self._arguments())
        name = token["quoted"] or word
        return Node("number" if token["number"] else "name", name, text=name)

    def _enclosed(self) -> Node:
        inner = self.expression(1)
        self.expect(")")
        return inner

    def _arguments(self) -> list[Node]:
        """The first, and a number after it, as in `poly(x, 2)` and `ns(x, df = 3)`."""
        found = [self.expression(1)]
        if self.next == ",":
            self.at += 1
            if self.next in ("df", "degree", "n", "k"):
                self.at += 1
                self.expect("=")
            found.append(self._operand())
        self.expect(")")
        return found

    def _node(self, start: int, kind: str, word: str, *parts: Node) -> Node:
        text = self.text[self.tokens[start].start() : self.tokens[self.at - 1].end()]
        return Node(kind, word, parts, text)

    def _unexpected(self, wanted: str) -> EvisynthError:
        if not self.next:
            return refusal(f"'{self.text}' ends where {wanted} should come")
        before = self.text[: self.tokens[self.at].start()].strip()
        place = f"after '{before}'" if before else "first"
        return refusal(f"'{self.next}' stands where {wanted} should come, {place}")

"""Reading a JSON object's lists a record at a time: parsed whole, it takes six times its size."""

from __future__ import annotations

import io
import json
import re
from collections.abc import Iterator
from typing import Any

_CHUNK = 1 << 20  # characters
_SPACE = re.compile(r"[ \t\r\n]*")
_DECODER = json.JSONDecoder()


def sections(path: str) -> Iterator[tuple[str, Any]]:
    """Each key with its value. A list comes as an iterator, which lasts until the next key."""
    with open(path, "rb") as file:
        cursor = _Cursor(io.TextIOWrapper(file, json.detect_encoding(file.peek(4))))
        if cursor.peek() != "{":
            cursor.value()
            raise ValueError("it is not an object with 'images' and 'annotations'")
        for key in cursor.members("{", "}"):
            cursor.take(":")
            if cursor.peek() == "[":
                records = cursor.members("[", "]")
                yield str(key), records
                for _ in records:
                    pass
            else:
                yield str(key), cursor.value()
        if cursor.peek():
            raise cursor.error("Extra data")


class _Cursor:
    def __init__(self, file: io.TextIOBase) -> None:
        self._file, self._text, self._at = file, "", 0
        self._characters_before = self._lines_before = 0

    def _read_more(self) -> bool:
        # Doubling keeps the tries at one long value few.
        more = self._file.read(max(_CHUNK, len(self._text) - self._at))
        if more:
            self._characters_before += self._at
            self._lines_before += self._text.count("\n", 0, self._at)
            self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)

    def peek(self) -> str:
        """The next character that is not a space, or "" at the end."""
        while (character := self._text[self._at : self._at + 1]) in " \t\r\n":
            if space := character and _SPACE.match(self._text, self._at):
                self._at = space.end()
            elif not self._read_more():
                break
        return character

    def take(self, allowed: str) -> str:
        if not (character := self.peek()) or character not in allowed:
            raise self.error(f"Expecting {' or '.join(map(repr, allowed))}")
        self._at += 1
        return character

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                if self._read_more():
                    continue
                self._at = error.pos
                raise self.error(error.msg.removesuffix(" at")) from None
            # A number that is cut short, as in "1e-", parses too.
            if end + 2 < len(self._text) or not self._read_more():
                self._at = end
                return value

    def members(self, opening: str, closing: str) -> Iterator[Any]:
        self.take(opening)
        if self.peek() == closing:
            self.take(closing)
            return
        separators = "," + closing
        yield self.value()
        while self.take(separators) == ",":
            yield self.value()

    def error(self, cause: str) -> ValueError:
        line = 1 + self._lines_before + self._text.count("\n", 0, self._at)
        return ValueError(f"{cause} at line {line}, character {self._characters_before + self._at}")

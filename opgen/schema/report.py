"""Collects the findings about one entry."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from opgen.diagnostics import Diagnostic, Location, did_you_mean
from opgen.schema.limits import MAX_NAME_CHARS


class Mistake(Exception):
    """An error after which the rest of the value, or of the file, cannot be read."""

    def __init__(self, location: Location, message: str) -> None:
        super().__init__(message)
        self.location = location
        self.message = message


@dataclass
class Findings:
    """Errors and warnings. Each message starts with `subject`, the entry's name, if it is known."""

    subject: str = ""
    diagnostics: list[Diagnostic] = field(default_factory=list)
    error_count: int = 0

    def error(self, location: Location, message: str) -> None:
        self.error_count += 1
        self.diagnostics.append(Diagnostic(location, self._labelled(message)))

    def warning(self, location: Location, message: str) -> None:
        self.diagnostics.append(Diagnostic(location, self._labelled(message), "warning"))

    def _labelled(self, message: str) -> str:
        return f"{self.subject}: {message}" if self.subject else message


def quote(text: str) -> str:
    """Quotes a user's text for a message. It is shortened, and invisible characters are escaped."""
    return repr(text if len(text) <= MAX_NAME_CHARS else text[:40] + "...")


def suggest(word: str, known: Iterable[str]) -> str:
    """Returns a hint as `did_you_mean` does, but always finds a word that differs only in case."""
    words = list(known)
    for candidate in words:
        if candidate.lower() == word.lower():
            return f" (did you mean {candidate!r}?)"
    return did_you_mean(word, words)


def unknown(what: str, word: str, known: Iterable[str]) -> str:
    return f"unknown {what} {quote(word)}{suggest(word, known)}"

"""What a failed request raises."""

import json
from typing import Any

# For replies without a code: those of the other protocols, and those of a proxy.
CODES = {404: "not_found", 503: "unavailable", 504: "deadline"}
LONGEST_FOREIGN_MESSAGE = 300


class Error(Exception):
    """The server's refusal.

    `code` names the cause, and `path` is a JSON Pointer to the part of the request at fault. If
    that is a formula, `formula` has its text and `column` the place in it, counted from 1.
    """

    def __init__(self, message: str, status: int | None = None, code: str | None = None,
                 path: str = "", column: int | None = None, request_id: str | None = None) -> None:
        super().__init__(message)
        self.message, self.status, self.code, self.path = message, status, code, path
        self.column, self.request_id = column, request_id
        self.formula: str | None = None

    def __str__(self) -> str:
        facts = [self.code, self.status and f"HTTP {self.status}", self.path and f"at {self.path}",
                 self.column and f"column {self.column}"]
        known = ", ".join(fact for fact in facts if fact)
        text = f"{self.message} ({known})" if known else self.message
        if self.formula and self.column and self.formula.isprintable():
            text += f"\n    {self.formula}\n    {'^':>{self.column}}"
        return text

    def find_formula(self, request: Any) -> None:
        try:
            for step in self.path.split("/")[1:]:
                key = step.replace("~1", "/").replace("~0", "~")
                request = request[key if isinstance(request, dict) else int(key)]
        except (LookupError, TypeError, ValueError):
            return
        if self.column and isinstance(request, str):
            self.formula = request


class Unreachable(Error, ConnectionError):
    """No reply came: the connection failed, broke or timed out."""


def refusal(status: int, body: bytes, request_id: str | None) -> Error:
    try:
        reply = json.loads(body)
        return Error(str(reply["error"]), status, reply.get("code", CODES.get(status)),
                     reply.get("path", ""), reply.get("column"), request_id)
    except (ValueError, LookupError, TypeError):
        text = " ".join(body[:LONGEST_FOREIGN_MESSAGE].decode(errors="replace").split())
        return Error(f"the reply is not gradserve's: {text!r}", status, CODES.get(status),
                     request_id=request_id)

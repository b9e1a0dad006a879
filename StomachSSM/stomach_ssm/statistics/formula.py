"""The formula language: column names, four operators, parentheses and three transforms.

formulaic evaluates the factors of a formula as Python. It therefore receives only placeholders
(f0, f1, ...) and operators, never the user's text.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple, NoReturn, Self

from ..core.errors import InputError
from .covariates import find_column

_NAME = r"`[^`]+`|[^\W\d][\w.]*"
_TOKEN_PATTERN = re.compile(
    rf"""\s*(?:
        (?P<transform>C|log|square)\(\s*(?P<argument>{_NAME})\s*
            (?:,\s*(?P<reference>"[^"]+"|'[^']+'|[\w.]+)\s*)?\)
        | (?P<name>{_NAME})(?![\w.]|\s*\()
        | (?P<operator>[-+:()]|\*(?!\s*\*))
    )\s*""",
    re.VERBOSE,
)
# Each * can double the number of terms.
_MAX_PRODUCT_COUNT = 8
_MAX_LENGTH = 1000


class Factor(NamedTuple):
    """A column with its `transform` ("", "C", "log" or "square") and C's `reference` level."""

    column: str
    transform: str = ""
    reference: str = ""

    @property
    def label(self) -> str:
        """The name in tables and figures."""
        return (
            f"{self.transform}({self.column})" if self.transform not in ("", "C") else self.column
        )


@dataclass(frozen=True)
class Formula:
    """A parsed formula. In `expression`, the placeholder f<i> stands for `factors[i]`."""

    text: str
    expression: str
    factors: tuple[Factor, ...]

    @classmethod
    def from_text(cls, text: str, columns: Collection[str]) -> Self:
        """Parse `text` against a table's `columns`. Raises InputError for anything else in it."""
        body = text.strip().removeprefix("~")
        if len(body) > _MAX_LENGTH or body.count("*") > _MAX_PRODUCT_COUNT:
            raise_invalid_formula(
                text, f"it exceeds {_MAX_LENGTH} characters or {_MAX_PRODUCT_COUNT} products"
            )
        if "~" in re.sub("`[^`]*`", "", body):
            raise_invalid_formula(text, "all outcomes are tested, so omit the text up to ~")
        factors: dict[Factor, str] = {}
        tokens, position = [], 0
        while position < len(body):
            match = _TOKEN_PATTERN.match(body, position)
            if not match or (match["reference"] and match["transform"] != "C"):
                raise_invalid_formula(text, f"{body[position:][:30]!r} is not supported")
            position = match.end()
            if match["operator"]:
                tokens.append(match["operator"])
                continue
            factor = Factor(
                find_column((match["name"] or match["argument"]).strip("`"), columns),
                match["transform"] or "",
                (match["reference"] or "").strip("\"'"),
            )
            tokens.append(factors.setdefault(factor, f"f{len(factors)}"))
        if not factors:
            raise_invalid_formula(text, "it names no column")
        return cls(text.strip(), " ".join(tokens), tuple(factors))

    @classmethod
    def from_factor(cls, factor: Factor) -> Self:
        """Return the formula with this one term, whatever characters its column's name has."""
        return cls(factor.label, "f0", (factor,))

    @property
    def columns(self) -> list[str]:
        """The distinct columns, in order of appearance."""
        return list(dict.fromkeys(factor.column for factor in self.factors))


def raise_invalid_formula(text: str, cause: str) -> NoReturn:
    """Raise the InputError for the formula `text`, with a summary of the syntax."""
    raise InputError(
        f"The `formula` {text[:80]!r} is invalid: {cause}. Join column names with + : * - and "
        "parentheses. The transforms are C(column), C(column, reference), log(column) and "
        "square(column). Put backticks around a name with spaces or symbols.",
        code="invalid_formula",
        parameters=("formula",),
    )

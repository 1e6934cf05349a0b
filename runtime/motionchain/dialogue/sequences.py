"""Find the places where a sequence of commands can be split. The model decides at which of them it is."""

import re

from .amounts import NUMBER

_JOINT = re.compile(
    r"(?:\s*(?:[;!\n]|(?<=[a-z])[,.]|[,.](?!\d)|\b(?:and(?! a half)|then|before|after that|afterwards|next|"
    r"followed by|finally)\b))+\s*",
    re.IGNORECASE,
)
_BACKWARDS = (
    re.compile(rf"(?P<second>.*?\w),? after (?!that\b|{NUMBER}|an? |half )(?P<first>.+)", re.IGNORECASE),
    re.compile(r"before (?P<second>[^,]+),(?P<first>.+)", re.IGNORECASE),
)


def in_order(text: str) -> str:
    """With "A after B" and "before A, B" turned round."""
    for pattern in _BACKWARDS:
        if found := pattern.fullmatch(text.strip()):
            return f"{found['first']}, then {found['second']}"
    return text


def clauses(text: str) -> list[tuple[int, int]]:
    """The start and end of each stretch between two joints."""
    edges = [0, *(edge for joint in _JOINT.finditer(text) for edge in joint.span()), len(text)]
    return [(start, end) for start, end in zip(edges[::2], edges[1::2], strict=True) if text[start:end].strip()]

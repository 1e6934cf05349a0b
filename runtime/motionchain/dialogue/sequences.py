"""Find the places where a sequence of commands can be split. The model decides at which of them it is."""

import re
from typing import NamedTuple

from .amounts import NUMBER

_FIRM = r";|->|=>|→|\n|\b(?:then|after (?:that|this|which)|afterwards|followed by)\b"
_LOOSE = r"!|(?<=[a-z])[,.]|[,.](?!\d)|(?<!\S)\d+[.)]\s|\b(?:and(?! a half)|before|next|finally|lastly)\b"
_JOINT = re.compile(rf"(?:\s*(?:{_FIRM}|{_LOOSE}))+\s*", re.IGNORECASE)
_FILLER = re.compile(r"\W*(?:(?:all ?)?right|ok(?:ay)?|well|now|so|good|fine)\W+then\b", re.IGNORECASE)
_BACKWARDS = (
    re.compile(rf"(?P<second>.*?\w),? after (?!(?:that|this|which)\b|{NUMBER}|an? |half )(?P<first>.+)", re.IGNORECASE),
    re.compile(r"before (?P<second>[^,]+),(?P<first>.+)", re.IGNORECASE),
)


def in_order(text: str) -> str:
    """With "A after B" and "before A, B" turned round."""
    for pattern in _BACKWARDS:
        if found := pattern.fullmatch(text.strip()):
            return f"{found['first']}, then {found['second']}"
    return text


class Clause(NamedTuple):
    start: int
    end: int
    firm: bool  # the joint before it is "then" or the like, which nothing but a sequence has


def clauses(text: str) -> list[Clause]:
    """The stretches between joints."""
    start, firm, found = (filler.end() if (filler := _FILLER.match(text)) else 0), False, list[Clause]()
    for joint in (*_JOINT.finditer(text, start), None):
        end = joint.start() if joint else len(text)
        if text[start:end].strip():
            found.append(Clause(start, end, firm and bool(found)))
        if joint:
            start, firm = joint.end(), bool(re.search(_FIRM, joint[0], re.IGNORECASE))
    return found

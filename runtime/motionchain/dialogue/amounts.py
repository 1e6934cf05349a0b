"""Read numbers and units: how often, for how long, and after how long. What to do is the model's business."""

import re
from typing import NamedTuple

MAX_COUNT = 1000
MAX_SECONDS = 6 * 3600

_SMALL = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = {word: n for n, word in enumerate(f"{_SMALL} seventeen eighteen nineteen".split())}
_WORDS |= {word: 10 * n for n, word in enumerate(_TENS.split(), 2)}
_GROUPS = {"hundred": 100, "thousand": 1000, "dozen": 12, "couple": 2, "single": 1}
_WORD = rf"(?:{'|'.join([*_WORDS, *_GROUPS])})\b"
NUMBER = (
    rf"(?:(?<![\w.,])\d+(?:,\d{{3}})*(?:[.,]\d+)?|(?<![\w.])\.\d+|\b(?:an? )?{_WORD}(?:[ -]{_WORD}){{0,4}}(?: of)?)"
)

_SECONDS = {"ms": 0.001, "millisecond": 0.001, "s": 1, "sec": 1, "second": 1, "min": 60, "minute": 60, "hour": 3600}
_TIME = re.compile(
    rf"(?P<later>\b(?:in|after) )?(?P<number>{NUMBER}|\bhalf(?: of)? an?|\ban?(?= ))"
    r"(?P<half> and a half)?[ -]?(?:more )?"
    rf"(?P<unit>{'|'.join(_SECONDS)}|frame)s?\b(?! time| wind| hand)(?P<and_half> and a half)?"
)
# Plurals that are no repetitions: parts of the body, and measures that the model does not act on.
_NOT_REPEATED = (
    r"hands?|arms?|legs?|f(?:oo|ee)t|knees?|fists?|fingers?|sides?|shoulders?|limbs?|paws?|toes|degrees?|deg|"
    r"met(?:er|re)s?|m|km|cm|yards?|miles?|inch(?:es)?|laps?|times?|percent|more|of|is|as|this|thanks|pls|"
    r"spot|place|way|direction|line|\w+ward\b|\w+wards|sideways|stairs|ones?|things?"
)
_TIMES = re.compile(
    rf"(?P<number>{NUMBER}) ?(?:more )?(?:times|reps?|repetitions|x)\b(?! (?:\w+er|as)\b)|\bx ?(?P<after>\d+)\b"
)
_ADVERBS = re.compile(r"\b(?:twice|thrice|(?<!at )once(?= *(?:$|[,.!?;]|with|then|and|please|only)))\b(?! as)")
_THINGS = re.compile(
    rf"(?<!high )(?<!high-)(?P<number>{NUMBER}) (?:more )?(?P<things>(?:(?!(?:{_NOT_REPEATED})\b)[a-z]+\b[ -]?){{1,3}})"
)
_ONE_OF = re.compile(r"(?:^|\b(?:do|does|take|takes|throw|give me|perform|make|just|only|exactly|now|please) )$")
_STEPS = re.compile(r"\b(?:side|foot)?(?:step|pace|stride)s?\b")


class Amount(NamedTuple):
    seconds: float = 0  # each is 0 where none is stated
    times: int = 0
    in_steps: bool = False  # `times` counts steps
    delay: float = 0


def read_amount(text: str, fps: float) -> Amount:
    """Raises ValueError for an amount that cannot be done."""
    text, spans = " ".join(text.lower().split()), {"seconds": 0.0, "delay": 0.0}
    for found in _TIME.finditer(text):
        value = _number(found["number"]) + 0.5 * bool(found["half"] or found["and_half"])
        spans[key := "delay" if found["later"] else "seconds"] += value * _SECONDS.get(found["unit"], 1 / fps)
        if not 0 < spans[key] <= MAX_SECONDS:
            raise ValueError(f"a time must be above 0 and at most {MAX_SECONDS // 3600} hours")
    count, in_steps = _count(_TIME.sub(",", text))
    if count is not None and not (1 <= count <= MAX_COUNT and count == int(count)):
        raise ValueError(f"a count must be a whole number from 1 to {MAX_COUNT}")
    return Amount(spans["seconds"], int(count or 0), in_steps, spans["delay"])


def _count(text: str) -> tuple[float | None, bool]:
    if found := _TIMES.search(text):
        return _number(found["number"] or found["after"]), False
    for found in _THINGS.finditer(text):
        number, steps = _number(found["number"]), bool(_STEPS.search(found["things"]))
        lone = "single" in found["number"] or steps or _ONE_OF.search(text[: found.start()])
        if lone if number == 1 else re.search(r"[^s]s\b", found["things"]):
            return number, steps
    if found := _ADVERBS.search(text):
        return 1 + ("once", "twice", "thrice").index(found[0]), False
    return None, False


def _number(text: str) -> float:
    if text[-1].isdigit():
        return float(re.sub(r",(?=\d{3})", "", text).replace(",", "."))
    total = 0.0
    for word in re.split("[ -]", text):
        total = (total or 1) * _GROUPS[word] if word in _GROUPS else total + _WORDS.get(word, 0)
    return 0.5 if text.startswith("half") else 1 if text in ("a", "an") else total

"""Gather every quality figure into one table."""

import warnings
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from motionchain import Controller, NotUnderstood
from motionchain.dialogue.sightings import watch
from motionchain.engine.bundle import Bundle
from motionchain.motion import features
from motionchain.motion.clip import Motion
from motionchain.motion.features import TURN

from ..corpus.captures import FPS, held_out
from ..corpus.repertoire import repertoire
from ..corpus.takes import Span, read_spans
from ..language.wordings import pick
from ..presets import Schedule
from ..training.pipeline import Run
from . import behaviour
from .captioning import caption_scores, untuned_captions
from .composition import Strategy, compose
from .evaluator import diversity, frechet_distance, r_precision, train_evaluator
from .measures import jerk, position_errors, skating
from .understanding import misreadings

Row = tuple[str, str, str]  # what is measured, of what, and the figures

_GROUPS = {
    "command": "Commands",
    "everyday": "Everyday commands, every action alike",
    "idiom": "Rare words and idioms",
    "switch": "Changes of action",
    "context": "Follow-ups",
    "sequence": "Sequences",
    "question": "Questions",
    "declined": "Requests to decline",
}


class Effort(NamedTuple):
    seeds: int
    minutes: float  # of random commands
    every: int  # only one in this many held-out spans and clips is used
    evaluator: Schedule
    untuned: str


FULL = Effort(20, 30, 1, Schedule(steps=1200, batch=64, rate=2e-3), "google/flan-t5-base")
QUICK = Effort(1, 0.5, 12, Schedule(steps=2, batch=8, rate=2e-3), "google/flan-t5-small")


def evaluate(controller: Controller, run: Run, effort: Effort) -> Iterator[Row]:
    """The run's folder keeps the corpus, the evaluator, and a list of what was misread."""
    spans = read_spans("held_out")[:: effort.every]
    unseen = [clip for name, clip in run.clips.items() if held_out(name)][:: effort.every]
    yield (
        "Tokenizer: joint error in mm, per frame / with 4 s of drift",
        f"{len(unseen)} clips",
        _join(_tokenizer(controller.bundle, unseen), ".1f"),
    )
    wrong = misreadings(controller)
    (run.folder / "misread.txt").write_text("\n".join(text for _, texts in wrong.values() for text in texts), "utf-8")
    for group, name in _GROUPS.items():
        yield "Wordings read right", f"{name} ({wrong[group][0]})", f"{1 - len(wrong[group][1]) / wrong[group][0]:.1%}"
    with warnings.catch_warnings(action="ignore", category=NotUnderstood):
        yield from _generation(controller, run, spans, effort)
        yield from _captions(controller, run.clips, spans, effort)
        yield from _composition(controller.bundle, run.clips, spans)
        yield from _behaviour(controller, effort)


def as_markdown(rows: Sequence[Row]) -> str:
    lines = ["| Measure | Of | Figures |", "|---|---|---|"]
    for before, row in zip([("",), *rows], rows, strict=False):
        lines.append(f"| {row[0] if row[0] != before[0] else ''} | {row[1]} | {row[2]} |")
    return "\n".join(lines)


def _join(values: Sequence[float] | np.ndarray, style: str) -> str:
    return " / ".join(format(value, style) for value in values)


def _tokenizer(bundle: Bundle, clips: Sequence[Motion]) -> np.ndarray:
    """Each frame is compared over the same spot and heading, and then with the root left to drift over 4 s windows."""
    errors = []
    for clip in clips:
        real = features.to_features(clip)[: len(clip) - len(clip) % bundle.manifest.frames_per_token]
        rebuilt = bundle.decode(bundle.observe(real)[0])
        on_track = np.concatenate([real[:, : TURN + 1], rebuilt[:, TURN + 1 :]], axis=1)
        for start in range(0, len(real), 4 * FPS):
            truth, *ours = (
                features.from_features(x[start:][: 4 * FPS], FPS).positions() for x in (real, on_track, rebuilt)
            )
            errors.append(np.linalg.norm(ours - truth, axis=-1))
    return 1000 * np.concatenate(errors, axis=1).mean((1, 2))


def _generation(controller: Controller, run: Run, spans: Sequence[Span], effort: Effort) -> Iterator[Row]:
    seen = [span for files in ("spans/*", "examples/*") for span in read_spans(files) if span.action in repertoire()]
    evaluator = train_evaluator(
        run.clips, seen, effort.evaluator, run.folder / f"evaluator-{effort.evaluator.steps}.pt"
    )
    cases, rng = [(span, caption) for span in spans for caption in span.captions.split(" | ")], np.random.default_rng(0)

    def another(span: Span) -> Motion:
        other = pick([other for other in seen if other.action == span.action], rng)
        return other.cut(run.clips).mirrored() if span.side not in ("", other.side) else other.cut(run.clips)

    sources: dict[str, Sequence[Motion]] = {
        "Captures, unseen subjects": [span.cut(run.clips) for span, _ in cases],
        "Captures of the same actions, training subjects": [another(span) for span, _ in cases],
        "motionchain": [controller.generate(caption, 4, seed, FPS) for seed, (_, caption) in enumerate(cases)],
    }
    texts = evaluator.embed_texts([caption for _, caption in cases])
    embedded = {name: evaluator.embed_motions(clips) for name, clips in sources.items()}
    real = next(iter(embedded.values()))
    for name, motions in embedded.items():
        yield "Text to motion: R-precision, top 1 / 2 / 3", name, _join(r_precision(motions, texts), ".3f")
    for name, motions in embedded.items():
        yield "FID / diversity", name, _join([abs(frechet_distance(motions, real)), diversity(motions)], ".3f")
    for name, clips in sources.items():
        yield "Skating / jerk in m/s³", name, f"{skating(clips):.1%} / {jerk(clips):.0f}"


def _captions(controller: Controller, clips: dict[str, Motion], spans: Sequence[Span], effort: Effort) -> Iterator[Row]:
    motions, references = [span.cut(clips) for span in spans], [span.captions.split(" | ") for span in spans]
    seen = [watch(controller.bundle, motion) for motion in motions]
    for name, captions in (
        ("motionchain", [controller.describe(motion) for motion in motions]),
        (f"Untuned {effort.untuned.split('/')[1]}", untuned_captions(effort.untuned, [each.codes for each in seen])),
    ):
        yield (
            "Motion to text: BLEU@1 / BLEU@4 / ROUGE-L / CIDEr",
            name,
            _join(caption_scores(captions, references), ".1f"),
        )
    named = [bool(each.main and each.main.action == span.action) for each, span in zip(seen, spans, strict=True)]
    yield "Captions that name the action", f"Captures, unseen subjects ({len(spans)})", f"{np.mean(named):.1%}"
    own = behaviour.captioned_right(controller, range(min(3, effort.seeds)))
    yield "Captions that name the action", "Generated motion, every action", f"{own:.1%}"


def _composition(bundle: Bundle, clips: dict[str, Motion], spans: Sequence[Span]) -> Iterator[Row]:
    """The first motion is the 1.6 s of capture up to 0.4 s into a span; the second, 0.8 s made from its caption."""
    length, before, after = bundle.manifest.frames_per_token, 8, 4
    cuts = [(clips[span.clip], round((span.start + 0.4) * FPS), span.captions.split(" | ")[0]) for span in spans]
    for strategy in Strategy:
        errors = []
        for clip, cut, caption in cuts:
            start = cut - min(before, cut // length) * length
            made = compose(bundle, clip[start:cut], caption, after, strategy)
            # Both are compared from two frames before the cut, where they start on the same spot.
            tails = (
                features.to_features(motion)[-after * length - 2 :]
                for motion in (made, clip[start : cut + after * length])
            )
            errors.append(position_errors(*(features.from_features(tail, FPS).positions() for tail in tails)))
        yield "Composition: MPJPE / PA-MPJPE / ACCL", strategy.capitalize(), _join(np.mean(errors, axis=0), ".1f")


def _behaviour(controller: Controller, effort: Effort) -> Iterator[Row]:
    seeds, measure = range(effort.seeds), f"Behaviour, {effort.seeds} seeds"
    yield measure, "The side that was asked for", f"{behaviour.right_side(controller, seeds):.1%}"
    yield measure, "The count that was asked for", f"{behaviour.counted_right(controller, seeds):.1%}"
    yield measure, "Veer in a 60 s walk, worst", f"{max(behaviour.veer(controller, seed) for seed in seeds):.1f}°"
    jitter, wander = np.max([behaviour.seated_jitter(controller, seed) for seed in seeds], axis=0)
    yield measure, "Sitting for 30 s, worst: mean acceleration / drift", f"{jitter:.2f} m/s² / {100 * wander:.1f} cm"
    delay = np.median([behaviour.response(controller, seed) for seed in seeds])
    yield measure, 'From "walk" to 0.3 m/s, median', f"{delay:.2f} s"
    frozen, off_floor, beyond = behaviour.endurance(controller, effort.minutes, seed=0)
    figures = f"{len(frozen)} / {off_floor:.2%} / {len(beyond)}"
    yield f"{effort.minutes:g} minutes of random commands", "Freezes / off the floor / joints past their range", figures

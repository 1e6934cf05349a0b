"""Redraw the pictures of repertoire.md from the bundled model: python docs/draw_repertoire.py"""

from pathlib import Path

from motionchain import Controller
from motionchain_models.corpus.contact_sheet import gallery

PER_PICTURE = 40
SAID = {"hop": "hop on one foot"}

controller = Controller.load()
clips = []
for name, traits in controller.actions.items():
    marks = "1" * traits.once + "S" * traits.sided + "P" * traits.paced + "+" * traits.free_arms
    clip = controller.generate(SAID.get(name, name), seconds=4 if traits.once else 7, seed=0, fps=20)
    clips.append((f"{name}  [{marks}]" if marks else name, clip if traits.once else clip[70:]))
for number, first in enumerate(range(0, len(clips), PER_PICTURE), 1):
    picture = gallery(clips[first : first + PER_PICTURE]).quantize(32)
    picture.save(Path(__file__).with_name("pictures") / f"repertoire-{number}.png", optimize=True)

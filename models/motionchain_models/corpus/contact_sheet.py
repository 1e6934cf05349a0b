"""Draw clips as rows of stick figures, to label spans and to look at a model's output."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from motionchain.motion import features, skeleton
from motionchain.motion.clip import Motion
from motionchain.motion.rotations import about_y

_CELL = (64, 132)  # pixels
_SCALE = 46  # pixels a metre
_VIEW = np.radians(50)
_COLOURS = {"Left": "#d62728", "Right": "#1f5fd6"}


def contact_sheet(rows: Sequence[tuple[str, Motion, float]], columns: int = 24) -> Image.Image:
    """One row for each (title, motion, time of its first frame). Left limbs are red and right ones blue.

    Figures are seen from their front right. Under each stand its time, its forward and leftward speed in m/s, and the
    degrees that it has turned left since the row began.
    """
    width, height = _CELL
    image = Image.new("RGB", (columns * width, len(rows) * (height + 24)), "white")
    draw = ImageDraw.Draw(image)
    for row, (title, motion, start) in enumerate(rows):
        top = row * (height + 24)
        floor = top + height - 14
        draw.text((2, top), title, fill="black", font_size=13)
        draw.line((0, floor, image.width, floor), fill="#bbbbbb")
        world = motion.world_rotations()
        angles = features.heading(world[:, 0])
        speeds = features.steps(motion.root, angles) * motion.fps
        bodies = skeleton.locate(motion.root * (0, 1, 0), world)
        for column, frame in enumerate(np.unique(np.linspace(0, len(motion) - 1, columns).round().astype(int))):
            foot = (column + 0.5) * width, floor
            _draw_body(draw, bodies[frame], world[frame], angles[frame], foot, _SCALE, thickness=2)
            turned = np.degrees(angles[frame] - angles[0])
            caption = f"{start + frame / motion.fps:.1f}s\n{speeds[frame, 1]:.1f} {speeds[frame, 0]:.1f}\n{turned:.0f}°"
            draw.multiline_text((column * width + 14, floor + 1), caption, fill="#333333", font_size=11, spacing=0)
    return image


def gallery(clips: Sequence[tuple[str, Motion]], across: int = 4, poses: int = 4) -> Image.Image:
    """A tile for each (title, motion), with the poses that differ most from one another, in order."""
    cell, height, scale = 150, 290, 104  # drawn at twice the size, which smooths the lines
    image = Image.new("RGB", (across * (poses * cell + 40), -(-len(clips) // across) * height), "white")
    draw = ImageDraw.Draw(image)
    for index, (title, motion) in enumerate(clips):
        left, floor = index % across * (poses * cell + 40) + 20, (index // across + 1) * height - 42
        draw.line((left, floor, left + poses * cell, floor), fill="#bbbbbb", width=2)
        draw.text((left + poses * cell / 2, floor + 8), title, fill="black", font_size=28, anchor="ma")
        world = motion.world_rotations()
        bodies, chosen = skeleton.locate(motion.root * (0, 1, 0), world), [len(motion) // 2]
        while len(chosen) < poses:
            chosen.append(int(np.square(bodies[:, None] - bodies[chosen]).sum((2, 3)).min(1).argmax()))
        for column, frame in enumerate(sorted(chosen)):
            _draw_body(draw, bodies[frame], world[frame], 0, (left + (column + 0.5) * cell, floor), scale, thickness=7)
    return image.reduce(2)


def _draw_body(
    draw: ImageDraw.ImageDraw,
    body: np.ndarray,
    world: np.ndarray,
    heading: float,
    foot: tuple[float, float],
    scale: float,
    thickness: int,
) -> None:
    crown = body[skeleton.INDEX["Head"]] + world[skeleton.INDEX["Head"]] @ (0, 0.1, 0.02)
    seen = np.vstack([body, crown]) @ about_y(np.array(_VIEW - heading)).T
    points = seen[:, :2] * (scale, -scale) + foot
    for joint in sorted(range(1, skeleton.JOINTS), key=lambda joint: seen[joint, 2]):
        colour = next((c for side, c in _COLOURS.items() if side in skeleton.NAMES[joint]), "black")
        draw.line((*points[skeleton.PARENTS[joint]], *points[joint]), fill=colour, width=thickness)
        draw.circle(tuple(points[joint]), thickness / 2 - 0.5, fill=colour)
    draw.circle(tuple(points[-1]), 0.1 * scale, fill="white", outline="black", width=thickness // 2)

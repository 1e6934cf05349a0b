"""Motions to test with, and measures of them."""

import subprocess
import sys

import numpy as np
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter1d

from motionchain import Clip
from motionchain.motion import skeleton
from motionchain.motion.rotations import exp, to_quaternion

seeds = st.integers(0, 2**31)


def random_clip(seed, frames=12, fps=30, spread=1.0):
    """Every joint swings smoothly about a random pose."""
    rng = np.random.default_rng(seed)
    sway = gaussian_filter1d(rng.normal(size=(frames, 22, 3)), 3, axis=0)
    root = np.array([0, 1, 0]) + np.cumsum(rng.normal(0, 0.02, (frames, 3)), axis=0)
    rotations = to_quaternion(exp(spread * (rng.normal(size=(22, 3)) + sway)))
    return Clip(root, rotations, rng.random((frames, 4)) < 0.5, fps)


def joint(clip, name):
    return clip.positions()[:, skeleton.INDEX[name]]


def velocity(clip):
    return (clip.root[-1] - clip.root[0]) * clip.fps / (len(clip) - 1)


def assert_same(a, b, atol=0):
    assert (len(a), a.fps) == (len(b), b.fps)
    np.testing.assert_allclose(a.positions(), b.positions(), atol=atol, rtol=0)


def command_line(*arguments):
    return [sys.executable, "-m", "motionchain", *map(str, arguments)]


def run_cli(*arguments):
    return subprocess.run(command_line(*arguments), capture_output=True, text=True, timeout=600)

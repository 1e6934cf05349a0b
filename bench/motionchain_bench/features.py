"""Time each feature through each interface, on some motion and on ten times as much."""

import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable, Sequence
from pathlib import Path

from motionchain import Clip, Controller
from motionchain.server.protocol import MAX_MOTION
from motionchain_client import Client

from .results import Result
from .serving import commands

_TURN = 3  # seconds
_TURNS = MAX_MOTION // _TURN  # in the smaller input


def features(controller: Controller, options: Sequence[str], address: str, rounds: int) -> Result:
    """`options` choose the same model for the command line. Each figure is the best of `rounds`."""

    def cli(*arguments: object) -> Callable[[], object]:
        command = [sys.executable, "-m", "motionchain", *map(str, arguments)]
        return lambda: subprocess.run(command, check=True, capture_output=True)

    def jobs(turns: int) -> dict[str, Callable[[], object]]:
        texts, bvh, glb = known[:turns], folder / "clip.bvh", folder / "clip.glb"
        (clip := controller.generate(texts, _TURN, seed=0)).save(bvh)
        part = clip[: len(clip) // 10]
        return {
            "Python: generate": lambda: controller.generate(texts, _TURN, seed=0),
            "Python: describe": lambda: controller.describe(clip),
            "Python: load BVH": lambda: Clip.load(bvh),
            "Python: save BVH": lambda: clip.save(bvh),
            "Python: save GLB": lambda: clip.save(glb),
            "CLI: generate GLB": cli("generate", *texts, "--seconds", _TURN, "-o", glb, *options),
            "CLI: describe BVH": cli("describe", bvh, *options),
            "CLI: convert BVH to GLB": cli("convert", bvh, "-o", glb),
            "Socket: describe a tenth of it": lambda: remote.say("what is this?", motion=part),
        }

    def best(job: Callable[[], object]) -> str:
        return f"{1000 * min(timeit.repeat(job, number=1, repeat=rounds)):,.0f}"

    probe = controller.character(0)
    known = [text for text in commands(list(controller.actions), 20 * _TURNS) if probe.say(text).moved]
    with tempfile.TemporaryDirectory() as scratch, Client(address) as client:
        folder, remote = Path(scratch), client.spawn(seed=0)
        small, large = ({name: best(job) for name, job in jobs(turns).items()} for turns in (_TURNS, 10 * _TURNS))
        result = Result({"Motion, s": f"{MAX_MOTION} / {10 * MAX_MOTION}"})
        result.figures |= {f"{name}, ms": f"{small[name]} / {large[name]}" for name in small}
        cold = cli("generate", known[0], "--seconds", 0.1, "-o", folder / "frame.bvh", *options)
        result.figures["CLI: cold start, ms"] = best(cold)
    return result

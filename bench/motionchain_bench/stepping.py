"""Time decoder steps by themselves, and check one device's against the CPU's."""

import time

import numpy as np

from motionchain.engine.bundle import Bundle
from motionchain.engine.tokens import Tokens

from .results import Result

TOKENS = 20  # 4 s of motion
PROMPT = "a person walks forward in a straight line at a steady pace, swinging both arms and looking straight ahead"
_AGREE = 0.01


class Stepper:
    """A batch of rows, each under its own copy of the prompt's memory."""

    def __init__(self, bundle: Bundle, batch: int) -> None:
        self.tokens, self.rows = Tokens(bundle, batch, kept=TOKENS), np.arange(batch)
        self._bundle, self._memory = bundle, bundle.read(PROMPT).memory
        self.restart()

    def restart(self) -> None:
        for row in self.rows.tolist():
            self.tokens.open(row, row, self._bundle.opening, self._memory, read=0)

    def phases(self, index: int) -> np.ndarray:
        return np.full(len(self.rows), min(index, self._bundle.manifest.oldest_phase))

    def seconds_per_step(self) -> float:
        began = time.perf_counter()
        for index in range(TOKENS):
            self.tokens.sample(self.rows, np.full(len(self.rows), index), self.phases(index))
        return (time.perf_counter() - began) / TOKENS


def divergence(expected: np.ndarray, got: np.ndarray) -> float:
    """Mean KL divergence in nats, between logits [..., choices]."""
    p, q = (
        logits - np.logaddexp.reduce(logits, -1, keepdims=True)
        for logits in (expected.astype(float), got.astype(float))
    )
    return float((np.exp(p) * (p - q)).sum(-1).mean())


def check_device(bundle: Bundle, reference: Bundle) -> Result:
    """Both read the tokens that the CPU sampled. Raises ValueError if they disagree."""
    codes, row = Stepper(reference, 1), np.array([0])
    codes.seconds_per_step()
    sampled, outputs = codes.tokens.window(row, np.array([TOKENS - 1]), TOKENS)[0].astype(int), []
    for each in (reference, bundle):
        tokens = Tokens(each, 2, kept=TOKENS)
        tokens.open(0, 0, sampled, each.read(PROMPT).memory, read=each.manifest.window)
        step = tokens.run(row, np.array([0]), np.array([0]))
        logits = {"first code": step["logits"].numpy()[:1].copy()}
        if "words" in each.sessions:
            logits["next word"] = each.sessions["words"].run(None, {"state": step["state"].numpy()[:1]})[0]
        outputs.append((logits, tokens.decode(row, np.array([-1 - each.manifest.lookahead]))))
    (expected, frames), (logits, our_frames) = outputs
    errors = {name: divergence(expected[name], logits[name]) for name in logits}
    result = Result({"Device": bundle.device.name})
    for name, error in (errors | {"decoded features": float(np.abs(frames - our_frames).max())}).items():
        if not error <= _AGREE:
            raise ValueError(f"{bundle.device.name} disagrees with the CPU: {name} off by {error:.3g}, over {_AGREE}")
        result.figures[f"Against the CPU: {name}"] = error
    for batch in (1, 64):
        for label, each in (("this device", bundle), ("the CPU", reference)):
            stepper = Stepper(each, batch)
            result.figures[f"A step of {batch} on {label}, ms"] = 1000 * min(
                stepper.seconds_per_step() for _ in range(4)
            )
    return result

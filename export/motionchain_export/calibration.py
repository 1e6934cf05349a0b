"""Round weights to four bits by what they are multiplied with (GPTQ, Frantar et al., 2023).

Rounding each to its nearest level leaves Flan-T5 near the limit of the parity check, and over it on terse prompts.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import scipy.linalg
from onnxruntime import OrtValue

from motionchain.engine.bundle import Bundle
from motionchain.engine.tokens import Tokens
from motionchain_models.corpus.repertoire import draw_label
from motionchain_models.language.wordings import word
from motionchain_models.networks.model import START

_ROWS, _STEPS = 64, 32
_DAMPING = 0.1


def input_moments(bundle: Bundle, outputs: Sequence[str]) -> list[np.ndarray]:
    """The second moments of these outputs [batch, channels] of the step, while the model moves and writes."""
    steps = [[step[name].numpy().copy() for name in outputs] for step in _steps(bundle)]
    return [x.T @ x for x in map(np.concatenate, zip(*steps, strict=True))]


def _steps(bundle: Bundle) -> Iterator[dict[str, OrtValue]]:
    manifest, rng, rows = bundle.manifest, np.random.default_rng(0), np.arange(_ROWS)
    tokens, indices = Tokens(bundle, _ROWS, kept=_STEPS), np.arange(_STEPS)[:, None].repeat(_ROWS, 1)
    for row in range(_ROWS):
        tokens.open(row, row, bundle.opening, bundle.read(word(draw_label(rng), rng)).memory, read=0)
    for index in indices:
        yield tokens.run(rows, index, phases := np.minimum(index, manifest.oldest_phase))
        tokens.sample(rows, index, phases)
    words = np.full(_ROWS, START)
    for index in indices if "words" in bundle.sessions else ():
        yield (step := tokens.run(rows, index, np.full(_ROWS, manifest.speaking_phase), words))
        logits = np.concatenate(
            [bundle.sessions["words"].run(None, {"state": x[None]})[0] for x in step["state"].numpy()]
        )
        words = (logits + rng.gumbel(size=logits.shape)).argmax(1)


def levels(weight: np.ndarray, scales: np.ndarray, moments: np.ndarray) -> np.ndarray:
    """From -8 to 7, for a weight [inputs, outputs] and its scales. Later inputs make up for earlier errors."""
    power = np.diag(moments).astype(float)
    order, damped = np.argsort(-power), moments + np.diag(_DAMPING * (power + np.median(power)) + 1e-12)
    size = np.sqrt(np.diag(damped))[order, None]  # T5's channels differ too much in size to invert as they are
    inverse = scipy.linalg.inv(damped[np.ix_(order, order)] / size / size.T, assume_a="pos")
    spread = (scipy.linalg.cholesky(inverse, lower=True) / size).astype(np.float32)
    rounded, errors = np.empty_like(weight), np.empty(weight.shape, np.float32)
    for done, row in enumerate(order):
        wanted = weight[row] - spread[done, :done] @ errors[:done]
        rounded[row] = np.rint(wanted / scales[row]).clip(-8, 7)
        errors[done] = (wanted - rounded[row] * scales[row]) / spread[done, done]
    return rounded

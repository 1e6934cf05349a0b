"""Flan-T5's decoder in our runtime, beside the same weights in transformers and in CTranslate2. One thread each.

The bundle must be `motionchain export --untrained paper`, whose weights are Flan-T5-base's own.
"""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import ctranslate2
import numpy as np
import torch
import transformers

from motionchain.engine.bundle import Bundle
from motionchain.engine.tokens import Tokens

from .paper_stack import NAME
from .results import Result
from .stepping import PROMPT, TOKENS, Stepper, divergence

BATCH = 32
_QUESTIONS = (
    "Describe how a person walks up a hill.",
    "Write a sentence about a dancer who spins and bows.",
    "Explain what a jumping jack is.",
    "Translate to German: the runner stops, turns left and waves with both hands.",
    "What should I do after a long run?",
    "Write a short story about a robot that learns to kick a ball.",
    "Why do athletes stretch before a race?",
    "Summarize: she crouched behind the wall, crawled to the door, stood up and ran across the yard.",
)


@torch.inference_mode()
def peers(bundle: Bundle, rounds: int, name: str = NAME) -> Result:
    torch.set_num_threads(1)
    vocabulary, model = (
        transformers.AutoTokenizer.from_pretrained(name),
        transformers.T5ForConditionalGeneration.from_pretrained(name),
    )
    if bundle.manifest.graphs["words"].inputs["state"].size(1) != model.config.d_model:
        raise ValueError("this suite needs --model with a bundle from: motionchain export --untrained paper -o FOLDER")
    with tempfile.TemporaryDirectory() as folder:
        ctranslate2.converters.TransformersConverter(name).convert(folder, quantization="int8", force=True)
        # Its output head is cut to as many tokens as ours: a vocabulary map with no source word lists them.
        candidates = vocabulary.convert_ids_to_tokens(
            range(100, 100 + bundle.manifest.graphs["step"].outputs["logits"].size(1))
        )
        Path(folder, "vmap.txt").write_text("\t" + " ".join(candidates) + "\n", "utf-8")
        translator = ctranslate2.Translator(folder, compute_type="int8", inter_threads=1, intra_threads=1)
    prompt = vocabulary(PROMPT, return_tensors="pt")
    pieces = vocabulary.convert_ids_to_tokens(prompt["input_ids"][0])

    def theirs(batch: int) -> Callable[[int], object]:
        return lambda n: translator.translate_batch(
            [pieces] * batch, beam_size=1, min_decoding_length=n, max_decoding_length=n, use_vmap=True
        )

    runs: dict[str, Callable[[], float]] = {
        "Ours": Stepper(bundle, 1).seconds_per_step,
        "CTranslate2 int8": _per_token(theirs(1)),
        "transformers": _per_token(lambda n: model.generate(**prompt, min_new_tokens=n, max_new_tokens=n)),
        f"Ours, batch {BATCH}": Stepper(bundle, BATCH).seconds_per_step,
        f"CTranslate2 int8, batch {BATCH}": _per_token(theirs(BATCH)),
    }
    # They take turns, so that a slow spell of the machine falls on all of them. The first round warms up.
    times = np.array([[run() for run in runs.values()] for _ in range(rounds + 1)])[1:]
    ours, ct2, hf, our_batch, ct2_batch = medians = np.median(times, axis=0).tolist()
    result = Result(
        {"Precision": bundle.manifest.precision, "Prompt tokens": len(pieces)},
        dict(zip(runs, 1000 * times.T, strict=True)),
    )
    result.figures |= {f"{label}: a step, ms": 1000 * seconds for label, seconds in zip(runs, medians, strict=True)}
    result.figures |= {
        "A token: times faster than CTranslate2": ct2 / ours,
        "A token: times faster than transformers": hf / ours,
    }
    result.figures |= {
        f"Batch {BATCH}: our tokens/s": BATCH / our_batch,
        f"Batch {BATCH}: times CTranslate2's": ct2_batch / our_batch,
    }

    errors = []
    for question in _QUESTIONS:
        ids = vocabulary(question, return_tensors="pt")["input_ids"]
        length = bundle.manifest.window  # beyond it, our decoder forgets the start of a text
        answer = model.generate(ids, min_new_tokens=length, max_new_tokens=length)
        expected = model(ids, decoder_input_ids=answer[:, :-1]).logits[0].numpy()
        (forced,) = translator.translate_batch(
            [vocabulary.convert_ids_to_tokens(ids[0])],
            [vocabulary.convert_ids_to_tokens(answer[0, 1:])],
            beam_size=1,
            min_decoding_length=0,
            max_decoding_length=length,
            return_logits_vocab=True,
        )
        logits = (
            _our_logits(bundle, question, answer[0, :-1].tolist()),
            np.array([np.array(row) for row in forced.logits[0]]),
        )
        errors.append([divergence(expected, got.reshape(expected.shape)) for got in logits])
    result.figures["KL from float32: ours"], result.figures["KL from float32: CTranslate2 int8"] = np.mean(
        errors, axis=0
    ).tolist()
    return result


def _per_token(generate: Callable[[int], object]) -> Callable[[], float]:
    """The time for one token, which includes the encoder's, is taken off that for many."""

    def timed(count: int) -> float:
        began = time.perf_counter()
        generate(count)
        return time.perf_counter() - began

    return lambda: (timed(TOKENS + 1) - timed(1)) / TOKENS


def _our_logits(bundle: Bundle, text: str, words: list[int]) -> np.ndarray:
    tokens, row = Tokens(bundle, 1, kept=1), np.array([0])
    # The slots' entries are left out: Flan-T5 has none.
    tokens.open(0, 0, bundle.opening, bundle.read(text).memory[len(bundle.manifest.names) :], read=0)
    states = (
        tokens.run(row, np.array([index]), np.array([0]), word)["state"].numpy() for index, word in enumerate(words)
    )
    return np.array([bundle.sessions["words"].run(None, {"state": state})[0][0] for state in states])

"""Read the checkpoint, write its bundle, and check that against transformers' T5."""

import pickle
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
import transformers
from torch import Tensor

from motionchain.engine.bundle import Bundle
from motionchain.engine.manifest import FORMAT, TABLES, VOCABULARY, Manifest, Precision, Traits
from motionchain.engine.meaning import Kind
from motionchain.engine.tokens import Tokens
from motionchain.motion import features
from motionchain_models.corpus.repertoire import DECLINED, STAND
from motionchain_models.networks.model import MAX_TEXT_TOKENS
from motionchain_models.networks.tokenizer import FRAMES_PER_TOKEN

from ..bundling import cache_type, drafting, finish_bundle, write_graphs
from ..graphs import frames_graph, reader_graph, step_graph
from ..parity import divergence, within_limits
from . import humanml3d
from .networks import FIRST_CODE, LONGEST, REACH, Frames, Read, Step, part_of, t5_config, t5_decoder

_FPS = 20
_VOCABULARY = "google/flan-t5-base"
_PROMPT = "Generate motion:"
_REST = "a person stands still"
_TEXTS = (_REST, "a person walks forward", "someone jumps and then waves with the left hand")
_ACTIONS = {
    name: Traits(about, once=True, sided=False, paced=False, free_arms=False, counted="")
    for name, about in (("motion", "Whatever the text describes"), (STAND.action, "Stand still"))
}
_NAMES = [[DECLINED.action, *_ACTIONS], [""], [""], [""], [str(Kind.COMMAND)]]


def import_motiongpt(
    checkpoint: Path, meta: Path, folder: Path, precision: Precision, lookahead: int
) -> dict[str, float]:
    """Returns the bundle's errors. "windows, mm" is the mean joint error of decoding a token at a time."""
    language, vae = _weights(checkpoint)
    frames = Frames(vae, _statistic(meta / "mean.npy"), _statistic(meta / "std.npy"), lookahead)
    codes, kept = len(vae["quantizer.codebook"]), cache_type(precision)
    if len(language["shared.weight"]) != FIRST_CODE + codes + 3:
        raise ValueError(
            f"{checkpoint} has {len(language['shared.weight'])} tokens, not Flan-T5's and {codes} + 3 more"
        )
    vocabulary = transformers.AutoTokenizer.from_pretrained(_VOCABULARY).backend_tokenizer
    vocabulary.no_padding()
    decoder, prompt = t5_decoder(language, codes), vocabulary.encode(_PROMPT, add_special_tokens=False).ids
    read = Read(language, decoder, prompt, list(map(len, _NAMES)), kept).eval()
    reference = transformers.T5ForConditionalGeneration(t5_config(language)).eval()
    reference.lm_head.weight = torch.nn.Parameter(language["lm_head.weight"])
    reference.load_state_dict(
        {name: language["shared.weight" if "embed_tokens" in name else name] for name in reference.state_dict()}
    )

    def logits(text: str, sampled: list[int]) -> Tensor:
        """Of the codes, after the token that opens a clip and after each of these."""
        ids = torch.tensor([prompt + vocabulary.encode(text).ids])
        answer = torch.tensor([[0, *(FIRST_CODE + code for code in (codes, *sampled))]])
        hidden = reference.decoder(answer, encoder_hidden_states=reference.encoder(ids)[0])[0]
        return reference.lm_head(hidden)[0, 1:, FIRST_CODE:][:, :codes]

    graphs = {
        "reader": reader_graph(read, turns=1),
        "step": step_graph(Step(decoder, codes), decoder, kept, any_entries=True),
        "frames": frames_graph(frames, REACH + 1 + lookahead, depth=1),
    }
    with drafting(folder) as draft, torch.no_grad():
        vocabulary.save(str(draft / VOCABULARY), pretty=False)
        rest = read(torch.tensor([vocabulary.encode(_REST).ids]), torch.zeros(1))[0][0].numpy()
        np.savez(draft / TABLES, opening=[[int(logits(_REST, []).argmax())]], rest=rest, anchors=rest[:0])
        manifest = Manifest(
            format=FORMAT,
            precision=precision,
            fps=_FPS,
            frames_per_token=FRAMES_PER_TOKEN,
            codes_per_token=1,
            reach=REACH,
            lookahead=lookahead,
            window=decoder.size.window - 1,
            oldest_phase=LONGEST,
            ended_phase=None,
            speaking_phase=0,
            temperature=1,
            text_tokens=MAX_TEXT_TOKENS,
            names=_NAMES,
            actions=_ACTIONS,
            rest=STAND.action,
            graphs=write_graphs(graphs, draft, precision),
            sha256={},
        )
        finish_bundle(manifest, draft)

        bundle, errors, windows = Bundle(draft, "cpu"), defaultdict(list), []
        for seed, text in enumerate(_TEXTS):
            sampled, streamed, windowed = _stream(bundle, text, seed)
            errors["token KL"].append(divergence(logits(text, sampled[:-1, 0].tolist()), streamed))
            padded = np.concatenate([sampled[[0] * REACH], sampled, sampled[[-1] * lookahead]])
            whole = frames(torch.from_numpy(padded)[None])[0][0].numpy()
            errors["features"].append(np.abs(whole - bundle.decode(sampled)).mean())
            inner = slice(FRAMES_PER_TOKEN * REACH, len(windowed))
            gaps = ((windowed[inner] - whole[inner]) @ features.position_map()).reshape(-1, 3)
            windows.append(1000 * np.linalg.norm(gaps, axis=1).mean())
        return within_limits(errors, precision) | {"windows, mm": float(np.mean(windows))}


def _stream(bundle: Bundle, text: str, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A clip's codes, the logits that they were drawn from, and its features as the runtime decodes them."""
    tokens, row, logits = Tokens(bundle, 1, kept=LONGEST), np.array([0]), []
    tokens.open(0, seed, bundle.opening, bundle.read(text).memory, read=0)
    for index in np.arange(LONGEST)[:, None]:
        logits.append(tokens.run(row, index, index)["logits"].numpy()[0].copy())
        tokens.sample(row, index, index)
    decoded = [tokens.decode(row, index)[0] for index in np.arange(LONGEST - bundle.manifest.lookahead)[:, None]]
    return (
        tokens.window(row, np.array([LONGEST - 1]), LONGEST - 1)[0].astype(int),
        np.array(logits),
        np.concatenate(decoded),
    )


class _Ignored:
    """Stands in for each class that a checkpoint names, such as its training configuration's. None is ever imported."""

    def __init__(self, *_: object) -> None: ...

    def __setstate__(self, _: object) -> None: ...


def _weights(path: Path) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    try:
        classes = torch.serialization.get_unsafe_globals_in_checkpoint(path)
        with torch.serialization.safe_globals([(_Ignored, name) for name in classes]):
            weights = torch.load(path, map_location="cpu", weights_only=True)["state_dict"]
        language, vae = part_of(weights, "lm.language_model."), part_of(weights, "vae.")
        t5_config(language), language["lm_head.weight"], vae["quantizer.codebook"], vae["decoder.model.6.bias"]
    except (pickle.UnpicklingError, RuntimeError, ValueError, KeyError, TypeError, IndexError) as error:
        cause = (
            f"it has no {error}" if isinstance(error, KeyError) else "it is not a file of weights alone from torch.save"
        )
        raise ValueError(f"{path} is not a MotionGPT checkpoint: {cause}") from None
    return language, vae


def _statistic(path: Path) -> Tensor:
    if (values := np.load(path)).shape != (humanml3d.SIZE,):
        raise ValueError(f"{path} must hold {humanml3d.SIZE} values, not {values.shape}")
    return torch.from_numpy(values).float()

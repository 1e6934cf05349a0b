"""MotionGPT's text-to-motion path, as the three graphs that the runtime streams."""

import torch
import transformers
from torch import Tensor, nn
from torch.nn import functional as F

from motionchain_models.networks.decoder import MASKED, Decoder, by_layer
from motionchain_models.networks.tokenizer import FRAMES_PER_TOKEN
from motionchain_models.presets import DecoderSize

from ..graphs import as_rows, gathered
from . import humanml3d

FIRST_CODE = 32100  # the id of motion token 0: the first after Flan-T5's vocabulary
LONGEST = 49  # tokens in a training clip
REACH = 8  # earlier tokens in a decoding window
_DILATIONS = (9, 3, 1)
_TOP = 50  # it samples among this many of the likeliest tokens


def part_of(weights: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): value.float() for name, value in weights.items() if name.startswith(prefix)}


def t5_config(weights: dict[str, Tensor]) -> transformers.T5Config:
    heads = weights["decoder.block.0.layer.0.SelfAttention.relative_attention_bias.weight"].shape[1]
    layers = sum(name.startswith("decoder.") and name.endswith("SelfAttention.q.weight") for name in weights)
    (rows, width), hidden = (
        weights["shared.weight"].shape,
        len(weights["decoder.block.0.layer.2.DenseReluDense.wi_0.weight"]),
    )
    sizes = {"vocab_size": rows, "d_model": width, "d_ff": hidden, "num_layers": layers, "num_heads": heads}
    return transformers.T5Config(
        **sizes, feed_forward_proj="gated-gelu", tie_word_embeddings=False, decoder_start_token_id=0
    )


def t5_decoder(weights: dict[str, Tensor], codes: int) -> Decoder:
    """Its window holds a whole clip, after the two tokens that open one."""
    config = t5_config(weights)
    size = DecoderSize(
        config.d_model,
        config.num_layers,
        config.num_heads,
        config.num_heads,
        config.d_ff,
        config.vocab_size,
        LONGEST + 2,
    )
    decoder = Decoder(size, torch.Size((1, codes, 1)))
    decoder.load_t5(weights)
    return decoder.eval()


class Read(nn.Module):
    """The memory's first entry is not the text's: it holds the keys and values of the decoder's own first position."""

    def __init__(
        self, weights: dict[str, Tensor], decoder: Decoder, prompt: list[int], choices: list[int], kept: torch.dtype
    ) -> None:
        super().__init__()
        self.encoder = transformers.AutoModelForTextEncoding.from_config(
            t5_config(weights), attn_implementation="eager"
        )
        self.encoder.load_state_dict(
            {name: weights["shared.weight" if "embed_tokens" in name else name] for name in self.encoder.state_dict()}
        )
        self.decoder, self.kept, self.prompt = decoder, kept, torch.tensor([prompt])
        self.start = weights["shared.weight"][:1, None].clone()
        # It knows of no slots, and declines nothing: every text is the first action, with nothing else.
        self.odds = [F.one_hot(torch.tensor([int(slot == 0)]), count).float() for slot, count in enumerate(choices)]

    def forward(self, ids: Tensor, history: Tensor) -> tuple[Tensor, ...]:
        states = self.encoder(input_ids=torch.cat([self.prompt, ids], 1)).last_hidden_state
        memory = self.decoder.attended(states)
        first = self.decoder.transform(self.start, by_layer(memory))[1]
        zero = 0 * history.sum()  # keeps the constant outputs in the graph
        return as_rows(torch.cat([first, memory], 1), self.kept), *(odds + zero for odds in (self.odds[0], *self.odds))


class Step(nn.Module):
    """Each command starts a clip of its own, so a step attends only to the `phase` tokens since then."""

    def __init__(self, decoder: Decoder, codes: int) -> None:
        super().__init__()
        self.decoder, self.codes = decoder, codes
        self.embeddings = decoder.words.weight[FIRST_CODE:][: codes + 1].detach().clone()  # the last opens a clip
        self.head = decoder.text.weight[FIRST_CODE:][[*range(codes), codes + 1]].detach().T.clone()  # the last ends it

    def forward(
        self,
        codes: Tensor,
        word: Tensor,
        phase: Tensor,
        past: Tensor,
        memory: Tensor,
        noise: Tensor,
        cache: Tensor,
        memories: Tensor,
    ) -> tuple[Tensor, ...]:
        layers = len(self.decoder.blocks)
        (first, _), (earlier, _) = gathered(memories, memory[:, :1], layers), gathered(cache, past, layers)
        ages = torch.arange(past.shape[1], 0, -1) - 1 - phase[:, None]  # 0 where the decoder's first position belongs
        at_first = (ages == 0)[..., None]
        keys = [
            (torch.where(at_first, a[0], b[0]), torch.where(at_first, a[1], b[1]))
            for a, b in zip(first, earlier, strict=True)
        ]
        x = F.embedding(torch.where(phase == 0, self.codes, codes[:, 0]), self.embeddings)[:, None]
        hidden = MASKED * (ages > 0)[:, None, None].float()
        states, present = self.decoder.transform(x, *gathered(memories, memory[:, 1:], layers), keys, hidden)
        logits = states[:, 0] @ self.head
        likely = logits + MASKED * (logits < logits.topk(min(_TOP, self.codes)).values[:, -1:])
        best, code = (likely[:, :-1] + noise[:, 0]).max(-1)
        # The end token borrows the noise of the least likely code, which plays no part in the draw.
        chance = noise[:, 0].gather(1, logits[:, :-1].argmin(-1, keepdim=True))[:, 0]
        ended = ((likely[:, -1] + chance > best) | (phase >= LONGEST - 1)) & (word < 0)
        progress = torch.stack([torch.ones_like(best), ended.float()], -1)
        return (
            code[:, None],
            progress,
            0 * logits[:, :FRAMES_PER_TOKEN],
            as_rows(present[:, 0], cache.dtype),
            logits[:, :-1],
            states[:, 0],
        )


class Frames(nn.Module):
    """Its decoder is not causal, so a window has `lookahead` tokens after those whose frames are kept."""

    def __init__(self, vae: dict[str, Tensor], mean: Tensor, deviation: Tensor, lookahead: int) -> None:
        super().__init__()
        self.vae, self.mean, self.deviation, self.lookahead = vae, mean, deviation, lookahead

    def _conv(self, name: str, x: Tensor, dilation: int = 1) -> Tensor:
        weight, bias = (self.vae[f"decoder.model.{name}.{part}"] for part in ("weight", "bias"))
        return F.conv1d(x, weight, bias, padding=dilation * (weight.shape[2] // 2), dilation=dilation)

    def decode(self, codes: Tensor) -> Tensor:
        """HumanML3D frames [batch, frames, 263] for whole sequences [batch, tokens]."""
        x = self._conv("0", F.embedding(codes, self.vae["quantizer.codebook"]).mT).relu()
        for stage in (2, 3):
            for block, dilation in enumerate(_DILATIONS):
                name = f"{stage}.0.model.{block}"
                x = x + self._conv(f"{name}.conv2", self._conv(f"{name}.conv1", x.relu(), dilation).relu())
            x = self._conv(f"{stage}.2", torch.stack([x, x], -1).flatten(2))
        return self._conv("6", self._conv("4", x).relu()).mT * self.deviation + self.mean

    def forward(self, codes: Tensor) -> tuple[Tensor]:
        frames = self.decode(codes[..., 0])[
            :, FRAMES_PER_TOKEN * REACH - 1 : -FRAMES_PER_TOKEN * self.lookahead or None
        ]
        return (humanml3d.to_features(frames[:, 1:], frames[:, :-1]),)

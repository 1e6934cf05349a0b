"""The language model's decoder: T5 blocks over a sliding window of motion tokens.

One step reads the last token and gives the next. A token is several residual codes. The first two, which carry the
choice of movement, are sampled from the vocabulary; the finer ones are the codes nearest to what the model then
expects, since sampling them would only add jitter. Each step also says how far the action has come.

The same stack writes answers, from the text tokens of its vocabulary.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from motionchain.engine.meaning import Voice

from ..presets import DecoderSize
from .reader import SLOT_WIDTH, SLOTS
from .tokenizer import FRAMES_PER_TOKEN

# A step's phase is the number of tokens since the command, up to OLDEST, or ENDED once its action is over.
# In an answer it is SPEAKING plus the voice.
OLDEST = 15
ENDED = 16
SPEAKING = 17
MASKED = -1e4
_SAMPLED = 2

Layer = tuple[Tensor, Tensor]  # one layer's keys and values, each [batch, entries, channels / 2]


def by_layer(cache: Tensor) -> list[Layer]:
    """From [batch, entries, layers, channels]."""
    return [(keys, values) for keys, values in (layer.chunk(2, -1) for layer in cache.unbind(2))]


class _Norm(nn.RMSNorm):
    def forward(self, x: Tensor) -> Tensor:
        if torch.compiler.is_exporting():  # ONNX Runtime fuses this spelling into one operator, and not torch's own
            return x / (x.pow(2).mean(-1, keepdim=True) + 1e-6).sqrt() * self.weight
        return F.rms_norm(x, self.normalized_shape, self.weight, 1e-6)


class _Attention(nn.Module):
    channels: Tensor

    def __init__(self, width: int, heads: int, head_width: int) -> None:
        super().__init__()
        self.heads = heads
        self.register_buffer("channels", torch.eye(heads).repeat_interleave(head_width, 1), persistent=False)
        self.norm = _Norm(width)
        self.q = nn.Linear(width, heads * head_width, bias=False)
        self.kv = nn.Linear(width, 2 * heads * head_width, bias=False)
        self.o = nn.Linear(heads * head_width, width, bias=False)

    def forward(self, normed: Tensor, keys: Tensor, values: Tensor, bias: Tensor | None) -> Tensor:
        width = self.q.out_features // self.heads
        if normed.shape[1] == 1 and bias is not None:
            # For one query, masking each head's channels costs less than transposing the whole cache by heads.
            own = self.channels
            scores = (self.q(normed) * (own * width**-0.5)) @ keys.mT + bias[..., 0, :]
            return self.o((scores.softmax(-1) @ values * own).sum(1, keepdim=True))
        q, k, v = (x.unflatten(-1, (self.heads, width)).transpose(1, 2) for x in (self.q(normed), keys, values))
        scores = q @ k.mT * width**-0.5
        weights = (scores if bias is None else scores + bias).softmax(-1)
        return self.o((weights @ v).transpose(1, 2).flatten(2))


class _Block(nn.Module):
    def __init__(self, size: DecoderSize, head_width: int) -> None:
        super().__init__()
        self.own = _Attention(size.width, size.heads, head_width)
        self.cross = _Attention(size.width, size.cross_heads, head_width)
        self.norm = _Norm(size.width)
        self.gate = nn.Linear(size.width, size.hidden, bias=False)
        self.up = nn.Linear(size.width, size.hidden, bias=False)
        self.down = nn.Linear(size.hidden, size.width, bias=False)

    def forward(
        self, x: Tensor, past: Layer | None, bias: Tensor, memory: Layer, memory_bias: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """The new states, and their keys and values."""
        normed = self.own.norm(x)
        kv = self.own.kv(normed)
        keys, values = kv.chunk(2, -1)
        if past:
            keys, values = torch.cat([past[0], keys], 1), torch.cat([past[1], values], 1)
        x = x + self.own(normed, keys, values, bias)
        x = x + self.cross(self.cross.norm(x), *memory, memory_bias)
        normed = self.norm(x)
        return x + self.down(F.gelu(self.gate(normed), approximate="tanh") * self.up(normed)), kv


class _Head(nn.Module):
    """Reads a step's state together with the codes already chosen for its token."""

    def __init__(self, width: int, latent: int, outputs: int) -> None:
        super().__init__()
        self.hidden = nn.Linear(width + latent, 2 * width)
        self.out = nn.Linear(2 * width, outputs)

    def forward(self, state: Tensor, chosen: Tensor) -> Tensor:
        return self.out(F.silu(self.hidden(torch.cat([state, chosen], -1))))


class Decoder(nn.Module):
    codebooks: Tensor

    def __init__(self, size: DecoderSize, codebooks: torch.Size) -> None:
        """`codebooks` is the shape of the tokenizer's, which must be copied in before training."""
        super().__init__()
        depth, codes, latent = codebooks
        self.size = size
        self.register_buffer("codebooks", torch.zeros(codebooks))
        self.embed = nn.Linear(latent, size.width)
        self.phases = nn.Embedding(SPEAKING + len(Voice), size.width)
        self.words = nn.Embedding(size.text_tokens, size.width)
        self.slots = nn.Parameter(torch.randn(SLOTS, SLOT_WIDTH, size.width))
        self.relative = nn.Parameter(-torch.arange(size.window) * 2.0 ** -torch.arange(size.heads)[:, None])
        self.blocks = nn.ModuleList(_Block(size, min(64, size.width // size.heads)) for _ in range(size.layers))
        self.norm = _Norm(size.width)
        self.text = nn.Linear(size.width, size.text_tokens, bias=False)
        self.progress = nn.Linear(size.width, 2)  # logits: the action has been reached; it is over
        self.beats = nn.Sequential(nn.Linear(size.width + latent, 96), nn.SiLU(), nn.Linear(96, FRAMES_PER_TOKEN))
        # A motion token's row in the vocabulary is its code vector and a learned part, so like codes start out alike.
        self.heads = nn.ModuleList(_Head(size.width, latent, 2 * latent) for _ in range(min(depth, _SAMPLED)))
        self.rows = nn.Parameter(0.02 * torch.randn(len(self.heads), codes, 2 * latent))
        self.refine = _Head(size.width, latent, latent) if depth > _SAMPLED else None
        nn.init.normal_(self.phases.weight, std=0.2)

    def remember(self, meaning: Tensor, states: Tensor | None) -> Tensor:
        """Cross-attention keys and values [..., entries, layers, channels] for a turn's slots and text states."""
        memory = torch.einsum("...sa,sab->...sb", meaning, self.slots)
        return self.attended(memory if states is None else torch.cat([memory, states], -2))

    def attended(self, states: Tensor) -> Tensor:
        return torch.stack([block.get_submodule("cross.kv")(states) for block in self.blocks], -2)

    def transform(
        self,
        x: Tensor,
        memory: Sequence[Layer],
        memory_bias: Tensor | None = None,
        past: Sequence[Layer] | None = None,
        past_bias: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        """The T5 stack: states [batch, time, width], and keys and values [batch, time, layers, channels].

        `past` holds those of earlier tokens. Training and streaming share this pass.
        """
        earlier = past[0][0].shape[1] if past else 0
        keys = torch.arange(earlier + x.shape[1], device=x.device)
        distance = keys[earlier:, None] - keys
        near = distance.clamp(0, self.size.window - 1)
        bias = self.relative[:, near] + MASKED * (distance != near)
        if past_bias is not None:
            bias = bias + torch.cat([past_bias, past_bias.new_zeros(*past_bias.shape[:-1], x.shape[1])], -1)
        cache = []
        for layer, block in enumerate(self.blocks):
            x, kv = block(x, past[layer] if past else None, bias, memory[layer], memory_bias)
            cache.append(kv)
        return self.norm(x), torch.stack(cache, 2)

    def inputs(self, latents: Tensor, phases: Tensor) -> Tensor:
        """From the summed code vectors of each step's previous token, and the step's phase."""
        return self.embed(latents) + self.phases(phases)

    def spoken(self, words: Tensor, phases: Tensor) -> Tensor:
        """The same for the steps of an answer, from each one's previous text token."""
        return self.words(words) + self.phases(phases)

    def logits(self, level: int, state: Tensor, chosen: Tensor) -> Tensor:
        """Over one codebook, given the sum of the coarser code vectors."""
        codebook = self.codebooks[level]
        rows = self.rows[level] + F.pad(codebook / codebook.square().mean().sqrt(), (0, codebook.shape[1])) / 4
        return self.heads[level](state, chosen) @ rows.T

    def sample(self, state: Tensor, noise: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Codes [batch, depth], the first one's logits, and the logits of each frame's beat.

        `noise` [batch, sampled levels, codes] is Gumbel noise, times the temperature.
        """
        chosen, codes, scores = state.new_zeros(state.shape[0], self.codebooks.shape[2]), [], []
        for level in range(len(self.heads)):
            scores.append(logits := self.logits(level, state, chosen))
            # Codes under a twentieth as likely as the best are never drawn: one slip would be seen as a twitch.
            unlikely = logits < logits.amax(-1, keepdim=True) - 3
            codes.append((logits + noise[:, level] + MASKED * unlikely).argmax(-1))
            chosen = chosen + F.embedding(codes[-1], self.codebooks[level])
        if self.refine:
            left = self.refine(state, chosen)
            for codebook in self.codebooks[len(self.heads) :]:
                codes.append((left @ codebook.T - codebook.square().sum(1) / 2).argmax(-1))
                left = left - F.embedding(codes[-1], codebook)
        return torch.stack(codes, -1), scores[0], self.beats(torch.cat([state, chosen], -1))

    def load_t5(self, weights: dict[str, Tensor]) -> None:
        """Start from the decoder in a Flan-T5 state dict."""
        ours = {"norm.weight": weights["decoder.final_layer_norm.weight"], "text.weight": weights["lm_head.weight"]}
        ours["words.weight"], ours["phases.weight"] = weights["shared.weight"], torch.zeros_like(self.phases.weight)
        # New inputs start at the scales that T5 knows: its word vectors are large, and its encoder's states small.
        ours["embed.weight"] = self.embed.weight * weights["shared.weight"].std()
        ours["slots"] = self.slots * weights["encoder.final_layer_norm.weight"].abs().median() / 4
        # T5 gives each of the first 16 distances a bucket of its own, and shares 16 more out up to 128, by logarithm.
        distances = torch.arange(self.size.window)
        far = (16 + 16 * (distances.clamp_min(16) / 16).log() / math.log(128 / 16)).long().clamp_max(31)
        buckets = weights["decoder.block.0.layer.0.SelfAttention.relative_attention_bias.weight"]
        ours["relative"] = buckets[torch.minimum(distances, far)].T
        for index in range(self.size.layers):
            theirs, block = f"decoder.block.{index}.layer.", f"blocks.{index}."
            for number, (name, kind) in enumerate((("own", "SelfAttention"), ("cross", "EncDecAttention"))):
                q, k, v, o = (weights[f"{theirs}{number}.{kind}.{part}.weight"] for part in "qkvo")
                ours[f"{block}{name}.norm.weight"] = weights[f"{theirs}{number}.layer_norm.weight"]
                ours[f"{block}{name}.q.weight"] = q * (len(q) / self.size.heads) ** 0.5  # T5 does not scale its scores
                ours[f"{block}{name}.kv.weight"], ours[f"{block}{name}.o.weight"] = torch.cat([k, v]), o
            ours[f"{block}norm.weight"] = weights[f"{theirs}2.layer_norm.weight"]
            for name, part in (("gate", "wi_0"), ("up", "wi_1"), ("down", "wo")):
                ours[f"{block}{name}.weight"] = weights[f"{theirs}2.DenseReluDense.{part}.weight"]
        self.load_state_dict(self.state_dict() | ours)

"""The motion tokenizer: a causal 1-D convolutional VQ-VAE with residual codes."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from motionchain.motion import features

from ..presets import TokenizerSize

FRAMES_PER_TOKEN = 4


class _Conv(nn.Linear):
    """An unpadded convolution over [batch, time, channels]. It is one matrix product, which suits a CPU."""

    def __init__(self, inputs: int, outputs: int, kernel: int) -> None:
        super().__init__(inputs * kernel, outputs)
        self.kernel = kernel

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(torch.cat([x[:, i : (i + 1 - self.kernel) or None] for i in range(self.kernel)], -1))


class _Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.conv = _Conv(width, width * 3 // 2, 2)
        self.out = nn.Linear(width * 3 // 2, width)

    def forward(self, x: Tensor) -> Tensor:
        return x[:, 1:] + self.out(F.silu(self.conv(self.norm(x))))


def code_vectors(codebooks: Tensor, codes: Tensor) -> Tensor:
    """Each code's vector [..., depth, latent], from codes [..., depth]."""
    depth, count, _ = codebooks.shape
    return F.embedding(codes + count * torch.arange(depth, device=codes.device), codebooks.flatten(0, 1))


class ResidualQuantizer(nn.Module):
    """Each codebook encodes what the ones before it left over. Codes follow a moving average of their inputs."""

    codebooks: Tensor
    usage: Tensor

    def __init__(self, size: TokenizerSize) -> None:
        super().__init__()
        self.register_buffer("codebooks", torch.zeros(size.depth, size.codes, size.latent))
        self.register_buffer("usage", torch.zeros(size.depth, size.codes))

    def vectors(self, codes: Tensor) -> Tensor:
        return code_vectors(self.codebooks, codes)

    @torch.no_grad()
    def forward(self, latents: Tensor) -> Tensor:
        left, codes = latents.flatten(0, -2).float(), []
        with torch.autocast(latents.device.type, enabled=False):
            for level, codebook in enumerate(self.codebooks):
                nearest = torch.addmm(codebook.square().sum(1), left, codebook.T, alpha=-2).min(1).indices
                taken = F.embedding(nearest, codebook)
                if self.training:
                    self._learn(codebook, self.usage[level], left, nearest)
                left = left - taken
                codes.append(nearest)
        return torch.stack(codes, -1).view(*latents.shape[:-1], -1)

    @staticmethod
    def _learn(codebook: Tensor, usage: Tensor, inputs: Tensor, nearest: Tensor) -> None:
        share = 0.02 * len(codebook) / len(inputs)  # so that usage is 1 when all codes are used alike
        total = (0.98 * usage[:, None] * codebook).index_add_(0, nearest, inputs, alpha=share)
        usage.mul_(0.98).add_(torch.bincount(nearest, minlength=len(codebook)), alpha=share)
        codebook.copy_(total / usage[:, None].clamp_min(1e-6))
        dead = usage < 0.03
        codebook[dead] = inputs[torch.randint(len(inputs), (int(dead.sum()),))]
        usage[dead] = 0.1


class MotionTokenizer(nn.Module):
    mean: Tensor
    scale: Tensor

    def __init__(self, size: TokenizerSize) -> None:
        super().__init__()
        patch = FRAMES_PER_TOKEN * features.SIZE
        self.encoder = nn.Sequential(
            nn.Linear(patch, size.width),
            *(_Block(size.width) for _ in range(size.encoder_blocks)),
            nn.Linear(size.width, size.latent),
        )
        self.quantizer = ResidualQuantizer(size)
        self.decoder = nn.Sequential(
            _Conv(size.latent, size.width, 2),
            *(_Block(size.width) for _ in range(size.decoder_blocks)),
            nn.Linear(size.width, patch),
        )
        self.encoder_reach = size.encoder_blocks
        self.reach = size.decoder_blocks + 1  # earlier tokens that a token's frames depend on
        self.register_buffer("mean", torch.zeros(features.SIZE))
        self.register_buffer("scale", torch.ones(features.SIZE))

    def latents(self, frames: Tensor) -> Tensor:
        """[batch, tokens, latent] from features [batch, 4 * tokens, SIZE]."""
        patches = ((frames - self.mean) / self.scale).unflatten(1, (-1, FRAMES_PER_TOKEN)).flatten(2)
        return F.rms_norm(
            self.encoder(_lead_in(patches, self.encoder_reach)).float(), self.quantizer.codebooks.shape[2:]
        )

    def encode(self, frames: Tensor) -> Tensor:
        """Codes [batch, tokens, depth]."""
        return self.quantizer(self.latents(frames))

    def render(self, latents: Tensor) -> Tensor:
        """Features for all but the first `reach` of the latents [batch, tokens, latent]."""
        return self.decoder(latents).float().unflatten(2, (FRAMES_PER_TOKEN, -1)).flatten(1, 2) * self.scale + self.mean

    def decode_window(self, codes: Tensor) -> Tensor:
        """Features for all but the first `reach` of the tokens [batch, tokens, depth]."""
        return self.render(self.quantizer.vectors(codes).sum(-2))

    def decode(self, codes: Tensor) -> Tensor:
        return self.decode_window(_lead_in(codes, self.reach))

    def forward(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        """The reconstruction and the commitment loss."""
        latents = self.latents(frames)
        quantized = self.quantizer.vectors(self.quantizer(latents)).sum(-2)
        through = latents + (quantized - latents).detach()
        return self.render(_lead_in(through, self.reach)), F.mse_loss(latents, quantized)


def _lead_in(tokens: Tensor, count: int) -> Tensor:
    return torch.cat([tokens[:, :1].expand(-1, count, -1), tokens], 1)

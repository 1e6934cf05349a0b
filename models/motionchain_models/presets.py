"""Network sizes and training schedules."""

from msgspec import Struct


class TokenizerSize(Struct, frozen=True):
    width: int
    latent: int
    codes: int  # in each codebook
    depth: int  # residual codes in a token
    encoder_blocks: int
    decoder_blocks: int


class Schedule(Struct, frozen=True):
    steps: int
    batch: int
    rate: float

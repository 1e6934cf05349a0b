"""Network sizes and training schedules."""

from msgspec import Struct


class TokenizerSize(Struct, frozen=True):
    width: int
    latent: int
    codes: int  # in each codebook
    depth: int  # residual codes in a token
    encoder_blocks: int
    decoder_blocks: int


class ReaderSize(Struct, frozen=True):
    pretrained: str  # a hub name or a folder
    layers: int  # how many of its layers are kept
    turns: int = 10  # earlier turns that a command can refer to


class DecoderSize(Struct, frozen=True):
    width: int
    layers: int
    heads: int
    cross_heads: int
    hidden: int
    window: int = 16  # tokens that one layer attends to, its own included
    text_tokens: int = 0  # rows of the vocabulary that stand for text


class Schedule(Struct, frozen=True):
    steps: int
    batch: int
    rate: float


class Preset(Struct, frozen=True):
    tokenizer: TokenizerSize
    reader: ReaderSize
    decoder: DecoderSize
    # The decoder starts from the pretrained T5's, attends to every text token, and trains together with the encoder.
    whole: bool
    stream_hours: float  # of commanded motion to make for training
    schedules: dict[str, Schedule]


PRESETS = {
    "default": Preset(
        TokenizerSize(width=320, latent=64, codes=512, depth=12, encoder_blocks=2, decoder_blocks=3),
        ReaderSize("sentence-transformers/all-MiniLM-L6-v2", layers=6),
        DecoderSize(width=320, layers=4, heads=5, cross_heads=2, hidden=704),
        whole=False,
        stream_hours=50,
        schedules={
            "tokenizer": Schedule(steps=5000, batch=128, rate=2e-3),
            "reader": Schedule(steps=3500, batch=64, rate=1e-3),
            "decoder": Schedule(steps=8000, batch=64, rate=2e-3),
        },
    ),
    "paper": Preset(
        TokenizerSize(width=512, latent=1024, codes=512, depth=1, encoder_blocks=6, decoder_blocks=6),
        ReaderSize("google/flan-t5-base", layers=12),
        DecoderSize(width=768, layers=12, heads=12, cross_heads=12, hidden=2048, text_tokens=32128),
        whole=True,
        stream_hours=50,
        schedules={
            "tokenizer": Schedule(steps=50_000, batch=256, rate=1e-3),
            "reader": Schedule(steps=4000, batch=64, rate=1e-3),
            "decoder": Schedule(steps=100_000, batch=16, rate=1e-3),
        },
    ),
    # Seconds of training, to check the path from captures to a bundle. It learns next to nothing.
    "tiny": Preset(
        TokenizerSize(width=32, latent=8, codes=16, depth=3, encoder_blocks=1, decoder_blocks=1),
        ReaderSize("sentence-transformers/all-MiniLM-L6-v2", layers=1),
        DecoderSize(width=32, layers=2, heads=2, cross_heads=1, hidden=64, window=4),
        whole=False,
        stream_hours=0.2,
        schedules=dict.fromkeys(("tokenizer", "reader", "decoder"), Schedule(steps=30, batch=8, rate=3e-3)),
    ),
}

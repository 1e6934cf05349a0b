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
    motion_width: int  # of the branch that reads motion
    turns: int = 10  # earlier turns that a command can refer to


class DecoderSize(Struct, frozen=True):
    width: int
    layers: int
    heads: int
    cross_heads: int
    hidden: int
    text_tokens: int  # rows of the vocabulary that stand for text
    window: int = 16  # tokens that one layer attends to, its own included


class Schedule(Struct, frozen=True):
    steps: int
    batch: int
    rate: float


# The paper's three stages, and the fits that each is made of.
STAGES = {
    "tokenizer": ("tokenizer",),
    "pretraining": ("reader", "observer", "decoder"),
    "tuning": ("reader-tuning", "decoder-tuning"),
}
FITS = tuple(fit for fits in STAGES.values() for fit in fits)


class Preset(Struct, frozen=True):
    tokenizer: TokenizerSize
    reader: ReaderSize
    decoder: DecoderSize
    # The decoder starts from the pretrained T5's, attends to every text token, and trains together with the encoder.
    whole: bool
    stream_hours: float  # of commanded motion to make for training
    schedules: dict[str, Schedule]  # for each of FITS


PRESETS = {
    "default": Preset(
        TokenizerSize(width=320, latent=64, codes=512, depth=12, encoder_blocks=2, decoder_blocks=3),
        ReaderSize("sentence-transformers/all-MiniLM-L6-v2", layers=6, motion_width=192),
        DecoderSize(width=320, layers=4, heads=5, cross_heads=2, hidden=704, text_tokens=2048),
        whole=False,
        stream_hours=50,
        schedules={
            "tokenizer": Schedule(steps=5000, batch=128, rate=2e-3),
            "reader": Schedule(steps=1000, batch=64, rate=1e-3),
            "observer": Schedule(steps=2500, batch=96, rate=2e-3),
            "decoder": Schedule(steps=3000, batch=64, rate=2e-3),
            "reader-tuning": Schedule(steps=5000, batch=64, rate=1e-3),
            "decoder-tuning": Schedule(steps=1600, batch=64, rate=1.2e-3),
        },
    ),
    "paper": Preset(
        TokenizerSize(width=512, latent=1024, codes=512, depth=1, encoder_blocks=6, decoder_blocks=6),
        ReaderSize("google/flan-t5-base", layers=12, motion_width=768),
        DecoderSize(width=768, layers=12, heads=12, cross_heads=12, hidden=2048, text_tokens=32128),
        whole=True,
        stream_hours=50,
        schedules={
            "tokenizer": Schedule(steps=50_000, batch=256, rate=1e-3),
            "reader": Schedule(steps=2000, batch=64, rate=1e-3),
            "observer": Schedule(steps=20_000, batch=96, rate=1e-3),
            "decoder": Schedule(steps=100_000, batch=16, rate=1e-3),
            "reader-tuning": Schedule(steps=4000, batch=64, rate=1e-3),
            "decoder-tuning": Schedule(steps=50_000, batch=16, rate=5e-4),
        },
    ),
    # Seconds of training, to check the path from captures to a bundle. It learns next to nothing.
    "tiny": Preset(
        TokenizerSize(width=32, latent=8, codes=16, depth=3, encoder_blocks=1, decoder_blocks=1),
        ReaderSize("sentence-transformers/all-MiniLM-L6-v2", layers=1, motion_width=16),
        DecoderSize(width=32, layers=2, heads=2, cross_heads=1, hidden=64, text_tokens=512, window=4),
        whole=False,
        stream_hours=0.2,
        schedules=dict.fromkeys(FITS, Schedule(steps=30, batch=8, rate=3e-3)),
    ),
}


def preset_named(name: str) -> Preset:
    if name not in PRESETS:
        raise ValueError(f"there is no preset {name!r}: choose from {', '.join(PRESETS)}")
    return PRESETS[name]

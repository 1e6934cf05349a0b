"""The whole model, and the checkpoint folder that holds it."""

import json
from pathlib import Path
from typing import Any, Self

import msgspec
import safetensors.torch
import torch
import transformers
from tokenizers import Tokenizer
from torch import Tensor, nn

from motionchain.files import replacing

from ..corpus.repertoire import GESTURES, PACES, SIDES, repertoire
from ..language.dialogues import DECLINED
from ..presets import Preset
from .decoder import Decoder
from .reader import Reader
from .tokenizer import MotionTokenizer

FORMAT = 1
PARTS = ("tokenizer", "reader", "decoder")
MAX_TEXT_TOKENS = 128


class Config(msgspec.Struct):
    preset: Preset
    encoder: dict[str, Any]  # the text encoder's configuration, as transformers writes it
    names: list[list[str]]  # the values of each slot
    opening: list[list[int]] = []  # tokens of standing still, which every character starts after
    format: int = FORMAT


def slot_names() -> list[list[str]]:
    return [[DECLINED.action, *repertoire()], list(SIDES), list(PACES), ["", *GESTURES]]


class Model(nn.Module):
    def __init__(self, config: Config, text: Tokenizer) -> None:
        super().__init__()
        self.config, self.text = config, text
        preset, encoder = config.preset, transformers.AutoConfig.for_model(**config.encoder)
        self.tokenizer = MotionTokenizer(preset.tokenizer)
        backbone = transformers.AutoModelForTextEncoding.from_config(encoder, attn_implementation="eager")
        backbone.pooler = None
        self.reader = Reader(backbone, encoder.hidden_size, preset.reader.turns, config.names)
        self.decoder = Decoder(preset.decoder, self.tokenizer.quantizer.codebooks.shape)
        self.eval()

    @classmethod
    def pretrained(cls, preset: Preset) -> Self:
        """A new model, with its language from the preset's pretrained one."""
        name = preset.reader.pretrained
        text = transformers.AutoTokenizer.from_pretrained(name).backend_tokenizer
        text.no_padding()
        text.no_truncation()
        encoder = transformers.AutoConfig.from_pretrained(name)
        encoder.num_hidden_layers = preset.reader.layers
        weights = transformers.AutoModelForTextEncoding.from_pretrained(name).state_dict()
        if not preset.whole:
            text, kept = _prune_vocabulary(text)
            weights["embeddings.word_embeddings.weight"] = weights["embeddings.word_embeddings.weight"][kept]
            encoder.vocab_size = len(kept)
        model = cls(Config(preset, json.loads(encoder.to_json_string()), slot_names()), text)
        model.reader.encoder.load_state_dict({key: weights[key] for key in model.reader.encoder.state_dict()})
        if preset.whole:
            model.decoder.load_t5(transformers.T5ForConditionalGeneration.from_pretrained(name).state_dict())
        return model

    @classmethod
    def load(cls, folder: Path, names: list[list[str]] | None = None) -> Self:
        """`names` replaces the slots' values, to go on training with another repertoire."""
        if not (folder / "config.json").is_file():
            raise ValueError(f"{folder} is not a checkpoint: it has no config.json")
        config = json.loads((folder / "config.json").read_bytes())
        if config.get("format") != FORMAT:
            raise ValueError(f"{folder} has checkpoint format {config.get('format')}; this version reads {FORMAT}")
        config["names"] = names or config["names"]
        model = cls(msgspec.convert(config, Config), Tokenizer.from_file(str(folder / "vocabulary.json")))
        for part in PARTS:
            model.get_submodule(part).load_state_dict(safetensors.torch.load_file(folder / f"{part}.safetensors"))
        return model

    def save(self, folder: Path) -> None:
        """Matrices are stored as float16, which keeps each of the default model's files under 50 MB."""
        folder.mkdir(parents=True, exist_ok=True)
        for part in PARTS:
            weights = self.get_submodule(part).state_dict()
            stored = {key: value.half() if value.dim() == 2 else value for key, value in weights.items()}
            with replacing(folder / f"{part}.safetensors") as partial:
                partial.write_bytes(safetensors.torch.save({key: value.contiguous() for key, value in stored.items()}))
        for name, content in (
            ("vocabulary.json", self.text.to_str().encode()),
            ("config.json", msgspec.json.format(msgspec.json.encode(self.config))),
        ):
            with replacing(folder / name) as partial:
                partial.write_bytes(content)

    def text_ids(self, texts: list[str]) -> tuple[Tensor, Tensor]:
        """Padded ids and their mask, [batch, text tokens]."""
        rows = [torch.tensor(encoding.ids[:MAX_TEXT_TOKENS]) for encoding in self.text.encode_batch(texts)]
        ids = nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=-1).to(self.reader.anchors.device)
        return ids.clamp_min(0), (ids >= 0).long()


def _prune_vocabulary(text: Tokenizer) -> tuple[Tokenizer, list[int]]:
    """Drop other scripts, placeholders and long numbers from a WordPiece vocabulary. Returns the kept ids too."""
    spec = json.loads(text.to_str())
    old = spec["model"]["vocab"]
    words = [word for word in sorted(old, key=old.get) if word.isascii() and not word.startswith("[unused")]
    words = [word for word in words if not (word.isdigit() and int(word) > 360)]
    new = spec["model"]["vocab"] = {word: index for index, word in enumerate(words)}
    for token in spec["added_tokens"]:
        token["id"] = new[token["content"]]
    for word, token in spec["post_processor"]["special_tokens"].items():
        token["ids"] = [new[word]]
    return Tokenizer.from_str(json.dumps(spec)), [old[word] for word in words]

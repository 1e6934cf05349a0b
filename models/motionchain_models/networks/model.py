"""The whole model, and the checkpoint folder that holds it."""

import json
from pathlib import Path
from typing import Any, Literal, Self

import msgspec
import safetensors.torch
import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from torch import Tensor, nn

from motionchain.engine.manifest import Traits
from motionchain.engine.meaning import Kind
from motionchain.files import replacing

from ..corpus.beats import STEPS
from ..corpus.repertoire import DECLINED, PACES, SIDES, gestures, repertoire
from ..language.answers import all_answers
from ..presets import Preset
from .decoder import Decoder
from .observer import Observer
from .reader import Reader
from .tokenizer import MotionTokenizer

FORMAT = 1
PARTS = ("tokenizer", "reader", "observer", "decoder")
MAX_TEXT_TOKENS = 128
START, STOP = 0, 1  # the text tokens around an answer, as in T5


class Config(msgspec.Struct):
    preset: Preset
    encoder: dict[str, Any]  # the text encoder's configuration, as transformers writes it
    actions: dict[str, Traits]
    gestures: list[str]
    opening: list[list[int]] = []  # tokens of standing still, which every character starts after
    format: int = FORMAT

    @property
    def names(self) -> list[list[str]]:
        """The values of each slot."""
        return [[DECLINED.action, *self.actions], list(SIDES), list(PACES), ["", *self.gestures], list(Kind)]


def _counted(beat: str) -> Literal["", "steps", "times"]:
    return "steps" if beat == STEPS else "times" if beat else ""


def _taught() -> dict[str, Any]:
    """What a checkpoint keeps of the repertoire."""
    actions = {
        name: Traits(a.about, a.once, bool(a.side), a.paced, a.free_arms, _counted(a.beat))
        for name, a in repertoire().items()
    }
    return {"actions": actions, "gestures": list(gestures())}


class Model(nn.Module):
    def __init__(self, config: Config, text: Tokenizer, answers: Tokenizer) -> None:
        """`text` is the encoder's vocabulary, and `answers` the text part of the decoder's."""
        super().__init__()
        self.config, self.text, self.answers = config, text, answers
        preset, encoder = config.preset, transformers.AutoConfig.for_model(**config.encoder)
        self.tokenizer = MotionTokenizer(preset.tokenizer)
        backbone = transformers.AutoModelForTextEncoding.from_config(encoder, attn_implementation="eager")
        backbone.pooler = None
        self.reader = Reader(backbone, encoder.hidden_size, preset.reader.turns, config.names)
        self.observer = Observer(preset.tokenizer.latent, preset.reader.motion_width)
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
        answers = text if preset.whole else learn_vocabulary(preset.decoder.text_tokens)
        model = cls(Config(preset, json.loads(encoder.to_json_string()), **_taught()), text, answers)
        model.reader.encoder.load_state_dict({key: weights[key] for key in model.reader.encoder.state_dict()})
        if preset.whole:
            model.decoder.load_t5(transformers.T5ForConditionalGeneration.from_pretrained(name).state_dict())
        return model

    @classmethod
    def untrained(cls, preset: Preset) -> Self:
        """With random motion tokens. It makes no sense, but takes as long as the trained model would."""
        torch.manual_seed(0)
        model = cls.pretrained(preset)
        model.decoder.codebooks.copy_(model.tokenizer.quantizer.codebooks.normal_())
        model.config.opening = [[0] * preset.tokenizer.depth]
        return model

    @classmethod
    def load(cls, folder: Path, retrain: bool = False) -> Self:
        """To `retrain` it, it takes the repertoire as that is now."""
        if not (folder / "config.json").is_file():
            raise ValueError(f"{folder} is not a checkpoint: it has no config.json")
        config = json.loads((folder / "config.json").read_bytes())
        if config.get("format") != FORMAT:
            raise ValueError(f"{folder} has checkpoint format {config.get('format')}; this version reads {FORMAT}")
        text, answers = (Tokenizer.from_file(str(folder / f"{name}.json")) for name in ("vocabulary", "answers"))
        model = cls(
            msgspec.structs.replace(msgspec.convert(config, Config), **(_taught() if retrain else {})), text, answers
        )
        for part in PARTS:
            model.get_submodule(part).load_state_dict(safetensors.torch.load_file(folder / f"{part}.safetensors"))
        return model

    def save(self, folder: Path) -> None:
        """All but vectors are stored as float16, which keeps each of the default model's files under 50 MB."""
        folder.mkdir(parents=True, exist_ok=True)
        for part in PARTS:
            weights = self.get_submodule(part).state_dict()
            stored = {key: value.half() if value.dim() >= 2 else value for key, value in weights.items()}
            with replacing(folder / f"{part}.safetensors") as partial:
                partial.write_bytes(safetensors.torch.save({key: value.contiguous() for key, value in stored.items()}))
        for name, content in (
            ("vocabulary.json", self.text.to_str().encode()),
            ("answers.json", self.answers.to_str().encode()),
            ("config.json", msgspec.json.format(msgspec.json.encode(self.config))),
        ):
            with replacing(folder / name) as partial:
                partial.write_bytes(content)

    def text_ids(self, texts: list[str]) -> tuple[Tensor, Tensor]:
        """Padded ids and their mask, [batch, text tokens]."""
        ids = self._padded([encoding.ids[:MAX_TEXT_TOKENS] for encoding in self.text.encode_batch(texts)])
        return ids.clamp_min(0), (ids >= 0).long()

    def answer_ids(self, texts: list[str]) -> Tensor:
        """[batch, text tokens], padded with -1."""
        encodings = self.answers.encode_batch(texts, add_special_tokens=False)
        return self._padded([[START, *encoding.ids, STOP] for encoding in encodings])

    def _padded(self, rows: list[list[int]]) -> Tensor:
        ids = nn.utils.rnn.pad_sequence(list(map(torch.tensor, rows)), batch_first=True, padding_value=-1)
        return ids.to(self.reader.anchors.device)


def learn_vocabulary(size: int) -> Tokenizer:
    """Byte pairs of the answers. It can still spell any word that a later repertoire brings."""
    vocabulary = Tokenizer(models.BPE())
    vocabulary.pre_tokenizer = pre_tokenizers.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=size,
        special_tokens=["<pad>", "</s>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    vocabulary.train_from_iterator(sorted(set(all_answers())), trainer)
    vocabulary.decoder = decoders.Sequence([decoders.ByteLevel(), decoders.Strip(" ", 1)])
    return vocabulary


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

"""Score captions against the held-out ones, beside those of a Flan-T5 that was never taught motion."""

import re
from collections.abc import Sequence

import numpy as np
import torch
import transformers
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge


def caption_scores(captions: Sequence[str], references: Sequence[Sequence[str]]) -> list[float]:
    """BLEU@1, BLEU@4, ROUGE-L and CIDEr, times 100."""

    def words(texts: Sequence[str]) -> list[str]:
        return [" ".join(re.findall(r"\w+", text.lower())) for text in texts]

    pair = dict(enumerate(map(words, references))), {index: words([text]) for index, text in enumerate(captions)}
    bleu, _ = Bleu(4).compute_score(*pair, verbose=0)
    return [
        100 * float(score)
        for score in (bleu[0], bleu[3], Rouge().compute_score(*pair)[0], Cider().compute_score(*pair)[0])
    ]


@torch.no_grad()
def untuned_captions(name: str, sequences: Sequence[np.ndarray]) -> list[str]:
    """It is given each token's first code, written out."""
    vocabulary = transformers.AutoTokenizer.from_pretrained(name)
    model, captions = transformers.T5ForConditionalGeneration.from_pretrained(name), []
    prompts = [
        f"Describe what the person does in this motion: {' '.join(map(str, codes[:, 0]))}" for codes in sequences
    ]
    for start in range(0, len(prompts), 32):
        batch = vocabulary(prompts[start : start + 32], padding=True, return_tensors="pt")
        captions += vocabulary.batch_decode(model.generate(**batch, max_new_tokens=16), skip_special_tokens=True)
    return captions

"""The paper's stack: Flan-T5-base through transformers' `generate`, then a convolutional decoder of the paper's size.

MotionChain's weights are not public. The time does not depend on them, so this uses Flan-T5's own, and random ones for
the motion decoder.
"""

import time
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from transformers import AutoTokenizer, T5ForConditionalGeneration

NAME = "google/flan-t5-base"
_TOKENS = 20  # 4 s, at 4 frames a token and 20 frames a second
_CODES, _LATENT, _WIDTH, _FEATURES = 512, 1024, 512, 263


class _Residual(nn.Sequential):
    def __init__(self, dilation: int) -> None:
        wide = nn.Conv1d(_WIDTH, _WIDTH, 3, padding=dilation, dilation=dilation)
        super().__init__(nn.ReLU(), wide, nn.ReLU(), nn.Conv1d(_WIDTH, _WIDTH, 1))

    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


def _motion_decoder() -> nn.Module:
    layers: list[nn.Module] = [nn.Conv1d(_LATENT, _WIDTH, 3, padding=1), nn.ReLU()]
    for _ in range(2):
        layers += [*map(_Residual, (9, 3, 1)), nn.Upsample(scale_factor=2), nn.Conv1d(_WIDTH, _WIDTH, 3, padding=1)]
    layers += [nn.Conv1d(_WIDTH, _WIDTH, 3, padding=1), nn.ReLU(), nn.Conv1d(_WIDTH, _FEATURES, 3, padding=1)]
    return nn.Sequential(*layers)


@torch.inference_mode()
def time_paper_stack(texts: Sequence[str]) -> list[float]:
    """Seconds from each command to its first frame: in process, on one thread, with a KV cache, after a warm-up."""
    torch.set_num_threads(1)
    tokenizer, model = AutoTokenizer.from_pretrained(NAME), T5ForConditionalGeneration.from_pretrained(NAME).eval()
    codebook, decoder = torch.randn(_CODES, _LATENT), _motion_decoder().eval()
    seconds = []
    for text in [texts[0], *texts]:
        began = time.perf_counter()
        prompt = tokenizer(f"USER: {text} ASSISTANT:", return_tensors="pt")
        tokens = model.generate(**prompt, do_sample=True, min_new_tokens=_TOKENS, max_new_tokens=_TOKENS)
        decoder(codebook[tokens[:, 1:] % _CODES].mT)
        seconds.append(time.perf_counter() - began)
    return seconds[1:]

"""Motion that can be loaded and saved."""

from os import PathLike
from pathlib import Path
from typing import Self

from . import formats
from .files import replacing
from .motion.clip import Motion


class Clip(Motion):
    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read a BVH file of any humanoid skeleton, onto ours."""
        return cls.concatenate([formats.read(Path(path))])

    def save(self, path: str | PathLike[str], fps: float | None = None) -> None:
        """Write a .bvh, .glb or .gltf file, at the clip's own rate unless another is given."""
        content = formats.encode(self if fps is None else self.resample(fps), Path(path).suffix)
        with replacing(Path(path)) as partial:
            partial.write_bytes(content)

"""Find the humanoid bones in someone else's skeleton: by name, or else by its shape."""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, pairwise

import numpy as np

from .skeleton import SIDES

_HELPERS = {"ik", "control", "ctrl", "pole", "target", "twist", "roll"}


@dataclass(frozen=True)
class Rig:
    """A skeleton at rest, in any units. Parents come before their children; a root's parent is -1."""

    names: list[str]
    parents: list[int]
    rest: np.ndarray  # [joints, 3] world positions

    @cached_property
    def children(self) -> list[list[int]]:
        children: list[list[int]] = [[] for _ in self.names]
        for joint, parent in enumerate(self.parents):
            if parent >= 0:
                children[parent].append(joint)
        return children

    @cached_property
    def words(self) -> list[set[str]]:
        """Each name's words: "mixamorig:LeftForeArm" has mixamorig, left, fore and arm."""
        return [{word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)} for name in self.names]

    @cached_property
    def reach(self) -> np.ndarray:
        """The length of the longest chain from each joint's parent down through it."""
        reach = np.zeros(len(self.names))
        for joint in reversed(range(len(self.names))):
            reach[joint] = self.length(joint) + max((reach[child] for child in self.children[joint]), default=0)
        return reach

    def length(self, joint: int) -> float:
        """The distance from a joint to its parent."""
        parent = self.parents[joint]
        return float(np.linalg.norm(self.rest[joint] - self.rest[parent])) if parent >= 0 else 0.0

    def path(self, joint: int) -> list[int]:
        """The joints from the root down to this one."""
        path = [joint]
        while self.parents[path[-1]] >= 0:
            path.append(self.parents[path[-1]])
        return path[::-1]

    def fork(self, a: int, b: int) -> int:
        """The lowest joint above both."""
        shared = [x for x, y in zip(self.path(a), self.path(b), strict=False) if x == y]
        if not shared:
            raise ValueError(f"not a humanoid: {self.names[a]!r} and {self.names[b]!r} are not connected")
        return shared[-1]

    def between(self, top: int, bottom: int) -> list[int]:
        """The joints below `top`, down to `bottom`."""
        return self.path(bottom)[len(self.path(top)) :]

    def longest_chain(self, joint: int) -> list[int]:
        chain = [joint]
        while self.children[chain[-1]]:
            chain.append(max(self.children[chain[-1]], key=lambda child: self.reach[child]))
        return chain


@dataclass(frozen=True)
class Limb:
    base: int  # the collar bone, or the joint that the limb hangs from
    upper: int
    lower: int
    end: int  # hand or foot
    beyond: list[int]  # the longest chain past the end: toes, fingers, or a tip


@dataclass(frozen=True)
class Humanoid:
    spine: list[int]  # from the hips to the joint that carries the arms
    neck: int
    head: int
    arms: list[Limb]  # left, right
    legs: list[Limb]


def find_humanoid(rig: Rig) -> Humanoid:
    """Raises ValueError when the rig has no two arms and two legs."""
    hands, feet = _named(rig, {"hand", "wrist"}), _named(rig, {"foot", "ankle"})
    if not (hands and feet):
        hands, feet = _ends_by_shape(rig)
    chest = rig.fork(*hands)
    hips = rig.fork(rig.fork(*feet), chest)
    arms = [_limb(rig, chest, hand) for hand in hands]
    legs = [_limb(rig, hips, foot) for foot in feet]

    arm_joints = {joint for hand in hands for joint in rig.path(hand)}
    necks = [child for child in rig.children[chest] if child not in arm_joints]
    above = rig.longest_chain(max(necks, key=lambda joint: rig.reach[joint])) if necks else [chest]
    named_head = (joint for joint, words in enumerate(rig.words) if "head" in words and chest in rig.path(joint))
    head = next(named_head, above[max(0, len(above) - 2)])
    neck = next((joint for joint in rig.between(chest, head)[:-1] if rig.length(joint) > 0), chest)
    return Humanoid([hips, *rig.between(hips, chest)], neck, head, arms, legs)


def _named(rig: Rig, bone: set[str]) -> list[int]:
    """The first left and right joints called by one of these words, or nothing."""
    found = []
    for side in SIDES:
        marks = {side.lower(), side[0].lower()}
        joined = {mark + word for mark in marks for word in bone}
        found += [
            joint
            for joint, words in enumerate(rig.words)
            if (words & joined or (words & marks and words & bone)) and not words & _HELPERS
        ][:1]
    return found if len(found) == 2 else []


def _ends_by_shape(rig: Rig) -> tuple[list[int], list[int]]:
    """Hands and feet of a rig whose names say nothing: limbs are the two longest pairs of twin branches."""
    twins = []
    for children in rig.children:
        chains = [chain for child in children if len(chain := rig.longest_chain(child)) >= 3]
        chains = sorted(chains, key=lambda chain: -rig.reach[chain[0]])[:4]
        pairs = [(abs(rig.reach[a[0]] - rig.reach[b[0]]), a, b) for a, b in combinations(chains, 2)]
        if pairs and (best := min(pairs))[0] < 0.1 * rig.reach[best[1][0]]:
            twins.append(best[1:])
    if len(twins) < 2:
        raise ValueError("not a humanoid: found no left and right Hand and Foot, by name or by shape")
    longest = sorted(twins, key=lambda twin: -rig.reach[twin[0][0]])[:2]
    legs, arms = sorted(longest, key=lambda twin: len(rig.path(twin[0][0])))

    def end(chain: list[int]) -> int:
        # A limb's two long bones follow one another.
        return chain[max(range(2, len(chain)), key=lambda i: min(rig.length(chain[i - 1]), rig.length(chain[i])))]

    hands, feet = [end(chain) for chain in arms], [end(chain) for chain in legs]
    up = rig.rest[rig.fork(*hands)] - rig.rest[feet].mean(0)
    forward = sum(rig.rest[chain[-1]] - rig.rest[foot] for chain, foot in zip(legs, feet, strict=True))
    left = np.cross(up, forward)
    if np.linalg.norm(left) < 1e-3 * (up @ up):
        raise ValueError("cannot tell left from right: the joints' names give no side and the feet have no toes")
    return sorted(hands, key=lambda j: -rig.rest[j] @ left), sorted(feet, key=lambda j: -rig.rest[j] @ left)


def _limb(rig: Rig, trunk: int, end: int) -> Limb:
    chain = [joint for joint in rig.between(trunk, end) if not rig.words[joint] & _HELPERS]
    # Of joints in one place, the last one carries the rotations of all.
    apart = [a for a, b in pairwise(chain) if not np.allclose(rig.rest[a], rig.rest[b])]
    if len(apart) < 2:
        raise ValueError(f"not a humanoid: {rig.names[end]!r} has no upper and lower limb bone above it")
    base = apart[-3] if len(apart) > 2 else trunk
    return Limb(base, apart[-2], apart[-1], end, rig.longest_chain(end)[1:])

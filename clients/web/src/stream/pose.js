// A pose is {root: [x, y, z], rotations: [[x, y, z, w], ...]}: the hips in the world, and each joint's local rotation.

export function normalise(quaternion) {
  const length = Math.hypot(...quaternion);
  return quaternion.map((value) => value / length);
}

/** The pose `share` of the way from `a` to `b`. */
export function mix(a, b, share) {
  return {
    root: a.root.map((value, i) => value + share * (b.root[i] - value)),
    rotations: a.rotations.map((from, joint) => {
      const to = alongside(from, b.rotations[joint]);
      return normalise(from.map((value, i) => value + share * (to[i] - value)));
    }),
  };
}

/** `pose`, moved by the difference that takes `from` to `to`. */
export function shift(pose, from, to) {
  return {
    root: pose.root.map((value, i) => value + to.root[i] - from.root[i]),
    rotations: pose.rotations.map((rotation, joint) =>
      multiply(multiply(to.rotations[joint], invert(from.rotations[joint])), rotation),
    ),
  };
}

/** Whichever of `quaternion` and its negative is the short way round from `reference`. */
function alongside(reference, quaternion) {
  const dot = reference.reduce((sum, value, i) => sum + value * quaternion[i], 0);
  return dot < 0 ? quaternion.map((value) => -value) : quaternion;
}

function invert([x, y, z, w]) {
  return [-x, -y, -z, w];
}

function multiply([ax, ay, az, aw], [bx, by, bz, bw]) {
  return [
    aw * bx + ax * bw + ay * bz - az * by,
    aw * by - ax * bz + ay * bw + az * bx,
    aw * bz + ax * by - ay * bx + az * bw,
    aw * bw - ax * bx - ay * by - az * bz,
  ];
}

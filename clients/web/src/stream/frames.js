// Binary messages of frames, and the buffer that they are played from.

import { mix, normalise } from "./pose.js";

const KIND_FRAMES = 1;
const HEADER_BYTES = 28;
const FRAME_BYTES = 192;
const JOINTS = 22;

/** Returns {stream, turn, first, time, frames}, or null for a message of another kind. A frame is a pose with `contacts`. */
export function decodeFrames(bytes) {
  const view = new DataView(bytes);
  if (view.getUint16(0, true) !== KIND_FRAMES) return null;
  return {
    stream: view.getUint32(4, true),
    turn: view.getUint32(12, true),
    first: view.getUint32(16, true),
    time: view.getFloat64(20, true),
    frames: times(view.getUint16(2, true), (frame) => decodeFrame(view, HEADER_BYTES + frame * FRAME_BYTES)),
  };
}

function decodeFrame(view, at) {
  const rotation = (joint) => normalise(times(4, (i) => view.getInt16(at + 12 + 8 * joint + 2 * i, true)));
  return {
    root: times(3, (i) => view.getFloat32(at + 4 * i, true)),
    rotations: times(JOINTS, rotation),
    contacts: view.getUint32(at + 188, true),
  };
}

function times(length, make) {
  return Array.from({ length }, (_, i) => make(i));
}

/** The newest unbroken run of a stream's frames, by index. */
export class FrameBuffer {
  #frames = [];
  #first = 0;
  #capacity;

  constructor(capacity) {
    this.#capacity = capacity;
  }

  /** The index after the newest frame. */
  get end() {
    return this.#first + this.#frames.length;
  }

  /** Replaces everything from index `first` on. */
  put(first, frames) {
    if (first < this.#first || first > this.end) this.#first = first;
    const joined = this.#frames.slice(0, first - this.#first).concat(frames);
    this.#frames = joined.slice(-this.#capacity);
    this.#first += joined.length - this.#frames.length;
  }

  /** The pose at a fractional index. Past either end it is the nearest frame's, and with no frames it is null. */
  sample(index) {
    const last = this.#frames.length - 1;
    if (last < 0) return null;
    const at = Math.min(Math.max(index - this.#first, 0), last);
    return mix(this.#frames[Math.floor(at)], this.#frames[Math.ceil(at)], at % 1);
  }
}

// Turns one stream's messages into a pose for any moment. Times are in seconds, on any steady clock.

import { Clock } from "./clock.js";
import { FrameBuffer } from "./frames.js";
import { mix, shift } from "./pose.js";

const KEPT = 4; // seconds of frames
const FADE = 0.2; // seconds over which a break in the motion is smoothed away

export class Player {
  #fps;
  #clock;
  #buffer;
  #seam = null;

  /** Takes the `stream` answer, and when it arrived. */
  constructor({ fps, frame }, now) {
    this.#fps = fps;
    this.#clock = new Clock(frame / fps, now);
    this.#buffer = new FrameBuffer(Math.ceil(KEPT * fps));
  }

  receive({ time, first, frames }, now) {
    const shown = this.pose(now);
    const before = this.#index(now);
    const intact = Math.min(first, this.#buffer.end) - 1;
    this.#buffer.put(first, frames);
    this.#clock.observe(time, now);

    // The present changes if a command replaced it, frames came too late for it, or the clock jumped.
    const after = this.#index(now);
    if (shown && (before > intact || Math.abs(after - before) > 0.5)) {
      this.#seam = { shown, actual: this.#buffer.sample(after), time: now };
    }
  }

  /** Null until the first frame arrives. */
  pose(now) {
    const pose = this.#buffer.sample(this.#index(now));
    const age = this.#seam ? Math.max(0, now - this.#seam.time) / FADE : 1;
    if (age >= 1) return pose;
    // The fade starts at full speed, so that a run of late messages, each a new seam, still moves the figure.
    return mix(shift(pose, this.#seam.actual, this.#seam.shown), pose, age * (2 - age));
  }

  #index(now) {
    return this.#clock.read(now) * this.#fps;
  }
}

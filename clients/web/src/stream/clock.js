// A character's time, estimated from when its frames arrive. All times are in seconds.

const WINDOW = 2; // over which the least delayed message is taken as the truth
const SLEW = 0.05; // the share by which playback may speed up or slow down to correct an error
const JUMP = 0.5; // an error past this, as after a sleep, is corrected at once

export class Clock {
  #offset; // the character's time minus ours, as of #updated
  #updated;
  #target;
  #best; // the offsets of the least delayed messages in the last window and this one
  #windowEnd;

  /** The character's `time` is our `now`. */
  constructor(time, now) {
    this.#offset = this.#target = time - now;
    this.#best = [-Infinity, this.#offset];
    this.#updated = now;
    this.#windowEnd = now + WINDOW;
  }

  read(now) {
    return now + this.#offsetAt(now);
  }

  /** Notes that a message sent at the character's `time` arrived `now`. */
  observe(time, now) {
    this.#offset = this.#offsetAt(now);
    this.#updated = now;
    if (now >= this.#windowEnd) {
      this.#best = [this.#best[1], -Infinity];
      this.#windowEnd = now + WINDOW;
    }
    // A message can be late but never early, so one proves that we are behind, and it takes many to show the reverse.
    this.#best[1] = Math.max(this.#best[1], time - now);
    this.#target = Math.max(...this.#best);
    if (Math.abs(this.#target - this.#offset) > JUMP) this.#offset = this.#target;
  }

  #offsetAt(now) {
    const reach = SLEW * Math.max(0, now - this.#updated);
    return this.#offset + Math.min(Math.max(this.#target - this.#offset, -reach), reach);
  }
}

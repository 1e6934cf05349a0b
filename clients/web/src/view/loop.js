// The drawing loop.

const SLOW = 50; // milliseconds between drawings, past which they hold up the socket's messages
const LONGEST_REST = 250; // milliseconds

export class Loop {
  #draw;
  #last = performance.now();
  #interval = 0;
  #restUntil = 0;

  /** `draw` takes the seconds since it was last called. */
  constructor(draw) {
    this.#draw = draw;
    requestAnimationFrame((now) => this.#tick(now));
  }

  /** Where drawing is slow, pauses it briefly or until `resume`, so that a command's frames get through sooner. */
  rest() {
    if (this.#interval > SLOW) this.#restUntil = performance.now() + LONGEST_REST;
  }

  resume() {
    this.#restUntil = 0;
  }

  #tick(now) {
    requestAnimationFrame((next) => this.#tick(next));
    if (now < this.#restUntil) return;
    this.#interval = Math.max(0, now - this.#last);
    this.#last = now;
    this.#draw(this.#interval / 1000);
  }
}

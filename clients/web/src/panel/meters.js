// The figures over the view.

const KEPT = 1000; // latencies for the median
const PERIOD = 0.5; // seconds over which the frame rate is counted

export class Meters {
  #latencies = [];
  #frames = 0;
  #seconds = 0;

  /** `server` is the part of `milliseconds` that the server spent on the command. */
  latency(milliseconds, server) {
    this.#latencies = [...this.#latencies, milliseconds].slice(-KEPT);
    const sorted = [...this.#latencies].sort((a, b) => a - b);
    const middle = (sorted.length - 1) / 2;
    show("latency", `${milliseconds.toFixed(1)} ms`);
    show("server", `${server.toFixed(1)} ms`);
    show("median", `${((sorted[Math.floor(middle)] + sorted[Math.ceil(middle)]) / 2).toFixed(1)} ms`);
  }

  /** Counts a frame drawn `seconds` after the last, with the figure at `position`. */
  frame(seconds, position) {
    this.#frames += 1;
    this.#seconds += seconds;
    if (this.#seconds < PERIOD) return;
    show("rate", `${Math.round(this.#frames / this.#seconds)} fps`);
    show("distance", `${Math.hypot(position.x, position.z).toFixed(1)} m`);
    this.#frames = this.#seconds = 0;
  }
}

function show(id, text) {
  document.getElementById(id).textContent = text;
}

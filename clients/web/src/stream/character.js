// One live character, on a connection of its own.

import { Player } from "./player.js";

const FPS = 60;
const LEAD = 0.15; // seconds

const seconds = () => performance.now() / 1000;

export class Character {
  /** Called with the milliseconds from sending a command to receiving its first new frame, and the server's part. */
  onlatency = () => {};
  #connection;
  #stream;
  #player;
  #turn = 0;
  #sent = new Map(); // by turn; its reply and its first frames can come in either order
  #arrived = new Map();

  /** With no seed, the server picks one. */
  static async spawn(connection, seed) {
    await connection.hello;
    return new Character(connection, await connection.request("spawn", { seed, fps: FPS, lead: LEAD, record: true }));
  }

  constructor(connection, answer) {
    this.seed = answer.seed;
    this.#connection = connection;
    this.#stream = answer.stream;
    this.#player = new Player(answer, seconds());
    connection.onframes = (message) => this.#receive(message);
  }

  /** The pose to draw now, or null before the first frame. */
  pose() {
    return this.#player.pose(seconds());
  }

  /** Resolves to the `reply` answer. */
  async say(text) {
    const sent = seconds();
    const reply = await this.#connection.request("say", { stream: this.#stream, text });
    if (reply.moved) {
      this.#sent.set(reply.turn, { sent, server: reply.milliseconds });
      this.#report(reply.turn);
    }
    return reply;
  }

  /** Resolves to the bytes of what was just played, as "bvh" or "glb". */
  async download(format) {
    const { data } = await this.#connection.request("download", { stream: this.#stream, format });
    const text = atob(data);
    return new Uint8Array(text.length).map((_, i) => text.charCodeAt(i));
  }

  #receive(message) {
    if (message.stream !== this.#stream) return;
    const now = seconds();
    this.#player.receive(message, now);
    while (this.#turn < message.turn) {
      this.#arrived.set(++this.#turn, now);
      this.#report(this.#turn);
    }
  }

  #report(turn) {
    if (!this.#sent.has(turn) || !this.#arrived.has(turn)) return;
    const { sent, server } = this.#sent.get(turn);
    this.onlatency(1000 * (this.#arrived.get(turn) - sent), server);
    this.#sent.delete(turn);
    this.#arrived.delete(turn);
  }
}

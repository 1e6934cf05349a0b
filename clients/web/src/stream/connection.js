// One WebSocket that speaks docs/protocol.md.

import { decodeFrames } from "./frames.js";

export class Connection {
  /** Called with each message of frames, decoded. */
  onframes = () => {};
  #socket;
  #waiting = new Map();
  #requests = 0;

  constructor(url) {
    this.#socket = new WebSocket(url);
    this.#socket.binaryType = "arraybuffer";
    this.#socket.onmessage = ({ data }) => this.#receive(data);
    /** The server's greeting. Rejects if the connection fails. */
    this.hello = this.#answer(0);
    /** Resolves when the connection ends, for any reason. */
    this.closed = new Promise((resolve) => this.#socket.addEventListener("close", resolve));
    this.closed.then(() => {
      for (const { reject } of this.#waiting.values()) reject(new Error("the connection closed"));
      this.#waiting.clear();
    });
  }

  /** Resolves to the answer. Rejects on an `error` answer, or if the connection closes first. */
  async request(type, fields) {
    if (this.#socket.readyState !== WebSocket.OPEN) throw new Error("the connection is not open");
    const id = ++this.#requests;
    this.#socket.send(JSON.stringify({ type, id, ...fields }));
    return this.#answer(id);
  }

  close() {
    this.#socket.close();
  }

  #answer(id) {
    return new Promise((resolve, reject) => this.#waiting.set(id, { resolve, reject }));
  }

  #receive(data) {
    if (typeof data !== "string") {
      const message = decodeFrames(data);
      if (message) this.onframes(message);
      return;
    }
    const answer = JSON.parse(data);
    // An error has no id when the server could not parse the request. Answers come in order, so it is the oldest's.
    const id = answer.type === "error" && !answer.id ? this.#waiting.keys().next().value : answer.id;
    const waiting = this.#waiting.get(id);
    this.#waiting.delete(id);
    if (answer.type === "error") waiting?.reject(new Error(answer.message));
    else waiting?.resolve(answer);
  }
}

// Draws the figure in the studio.

import { WebGLRenderer } from "three";
import { Chase } from "./chase.js";
import { Figure } from "./figure.js";
import { Studio } from "./studio.js";

export class View {
  figure = null;
  #renderer;
  #chase;
  #studio = new Studio();
  #size = "";

  /** Throws if the browser has no WebGL 2. */
  constructor(canvas) {
    this.#renderer = new WebGLRenderer({ canvas, antialias: true });
    this.#renderer.shadowMap.enabled = true;
    this.#chase = new Chase(canvas);
  }

  /** Loads the figure, the first time only. */
  async load(joints) {
    if (this.figure) return;
    this.figure = await Figure.load(joints);
    this.#studio.scene.add(this.figure.object);
  }

  /** `seconds` is the time since the last drawing. */
  draw(pose, seconds) {
    this.#fit();
    this.figure.strike(pose);
    this.#studio.follow(this.figure.position);
    this.#chase.follow(this.figure, seconds);
    this.#renderer.render(this.#studio.scene, this.#chase.camera);
  }

  #fit() {
    const { clientWidth: width, clientHeight: height } = this.#renderer.domElement;
    const ratio = Math.min(devicePixelRatio, 2);
    const size = [width, height, ratio].join();
    if (size === this.#size || !width || !height) return;
    this.#size = size;
    this.#renderer.setDrawingBufferSize(width, height, ratio);
    this.#chase.resize(width, height);
  }
}

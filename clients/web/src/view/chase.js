// A camera that follows the figure from the front three-quarter side. The user can orbit and zoom it.

import { MathUtils, PerspectiveCamera, Vector3 } from "three";
import { OrbitControls } from "three/addons/controls/OrbitControls.js";

const UP = new Vector3(0, 1, 0);
// Rates of catching up, per second. Height and heading are slow, so that jumps and turns show.
const TRAVEL = 7;
const HEIGHT = 1.5;
const HEADING = 0.35;

export class Chase {
  camera = new PerspectiveCamera(34, 1, 0.1, 60);
  #controls;
  #heading = 0;

  constructor(canvas) {
    this.camera.position.set(2.35, 1.7, 3.65);
    this.#controls = Object.assign(new OrbitControls(this.camera, canvas), {
      enableDamping: true,
      dampingFactor: 0.15,
      enablePan: false,
      minDistance: 1.5,
      maxDistance: 12,
      maxPolarAngle: Math.PI / 2,
    });
    this.#controls.target.set(0, 0.95, 0);
    this.#controls.update();
  }

  resize(width, height) {
    this.camera.aspect = width / height;
    this.camera.zoom = Math.min(1, this.camera.aspect / 0.8); // keeps outstretched arms in a narrow view
    this.camera.updateProjectionMatrix();
  }

  follow({ position, facing }, seconds) {
    const { target } = this.#controls;
    const off = Math.atan2(facing.x, facing.z) - this.#heading;
    const shortest = Math.atan2(Math.sin(off), Math.cos(off));
    const turn = MathUtils.damp(0, shortest, HEADING * facing.length(), seconds);
    this.#heading += turn;

    const arm = this.camera.position.sub(target).applyAxisAngle(UP, turn);
    target.x = MathUtils.damp(target.x, position.x, TRAVEL, seconds);
    target.y = MathUtils.damp(target.y, 0.4 + 0.58 * position.y, HEIGHT, seconds);
    target.z = MathUtils.damp(target.z, position.z, TRAVEL, seconds);
    arm.add(target);
    this.#controls.update(seconds);
  }
}

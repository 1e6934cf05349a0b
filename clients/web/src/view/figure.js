// The server's skinned mannequin.

import { Vector3 } from "three";
import { GLTFLoader } from "three/addons/loaders/GLTFLoader.js";

export class Figure {
  #bones;

  /** `joints` are the names in the server's greeting. */
  static async load(joints) {
    return new Figure((await new GLTFLoader().loadAsync("figure.glb")).scene, joints);
  }

  constructor(object, joints) {
    this.object = object;
    this.#bones = joints.map((name) => object.getObjectByName(name));
    object.traverse((part) => {
      part.castShadow = true;
      part.frustumCulled = false; // a skinned mesh's bounds stay where it was first drawn
    });
  }

  get position() {
    return this.#bones[0].position;
  }

  /** Where the hips face along the floor. It is shorter when the body is not upright. */
  get facing() {
    const { quaternion } = this.#bones[0];
    const upright = Math.max(0, new Vector3(0, 1, 0).applyQuaternion(quaternion).y);
    return new Vector3(0, 0, upright).applyQuaternion(quaternion).setY(0);
  }

  strike({ root, rotations }) {
    this.position.fromArray(root);
    this.#bones.forEach((bone, joint) => bone.quaternion.fromArray(rotations[joint]));
  }
}

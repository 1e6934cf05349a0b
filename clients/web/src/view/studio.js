// The lights and the tiled floor. They travel with the figure, so the floor has no edge.

import {
  CanvasTexture,
  Color,
  DirectionalLight,
  Fog,
  HemisphereLight,
  Mesh,
  MeshLambertMaterial,
  PlaneGeometry,
  RepeatWrapping,
  Scene,
  SRGBColorSpace,
  Vector3,
} from "three";

const HAZE = "#dfe5ee";
const FLOOR = 80; // metres across; the haze hides its edge
const PATTERN = 2; // metres after which the tiles repeat
const SUN = new Vector3(-0.8, 5.5, 4);

export class Studio {
  scene = new Scene();
  #floor = tiledFloor();
  #sun = new DirectionalLight("#fff6ea", 1.9);

  constructor() {
    this.scene.background = new Color(HAZE);
    this.scene.fog = new Fog(HAZE, 7, 28);
    this.#sun.castShadow = true;
    this.#sun.shadow.mapSize.set(1024, 1024);
    this.#sun.shadow.radius = 5;
    Object.assign(this.#sun.shadow.camera, { left: -2, right: 2, top: 2, bottom: -2, near: 1, far: 14 });
    const rim = new DirectionalLight("#dbe8ff", 0.9);
    rim.position.set(5, 1.2, -0.5);
    this.scene.add(this.#floor, this.#sun, this.#sun.target, rim, new HemisphereLight("#f4f7ff", "#9a9ca6", 1.45));
  }

  follow(position) {
    const snap = (value) => PATTERN * Math.round(value / PATTERN);
    this.#floor.position.set(snap(position.x), 0, snap(position.z));
    this.#sun.target.position.copy(position);
    this.#sun.position.addVectors(position, SUN);
  }
}

function tiledFloor() {
  const tile = 256;
  const canvas = Object.assign(document.createElement("canvas"), { width: 2 * tile, height: 2 * tile });
  const pen = canvas.getContext("2d");
  pen.fillStyle = "#a3aec0";
  pen.fillRect(0, 0, 2 * tile, 2 * tile);
  for (const row of [0, 1]) {
    for (const column of [0, 1]) {
      pen.fillStyle = row === column ? "#cdd4e0" : "#c3cbd9";
      pen.fillRect(column * tile + 1, row * tile + 1, tile - 2, tile - 2);
    }
  }
  const map = new CanvasTexture(canvas);
  Object.assign(map, { wrapS: RepeatWrapping, wrapT: RepeatWrapping, colorSpace: SRGBColorSpace, anisotropy: 8 });
  map.repeat.setScalar(FLOOR / PATTERN);
  const floor = new Mesh(new PlaneGeometry(FLOOR, FLOOR).rotateX(-Math.PI / 2), new MeshLambertMaterial({ map }));
  floor.receiveShadow = true;
  return floor;
}

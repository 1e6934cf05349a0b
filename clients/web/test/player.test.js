import assert from "node:assert/strict";
import { test } from "node:test";
import { FrameBuffer } from "../src/stream/frames.js";
import { Player } from "../src/stream/player.js";

const FPS = 60;
const LEAD = 0.15;

const frame = (x, rotation = [0, 0, 0, 1]) => ({ root: [x, 0, 0], rotations: [rotation] });

/** Where a figure that moves at 1 m/s is drawn at each tick. `arrival` maps the server's time of sending to ours. */
function play(seconds, arrival) {
  const player = new Player({ fps: FPS, frame: 0 }, 0);
  let next = 0;
  return Array.from({ length: seconds * FPS }, (_, tick) => {
    for (; arrival(Math.max(0, next / FPS - LEAD)) <= tick / FPS; next++) {
      player.receive({ time: Math.max(0, next / FPS - LEAD), first: next, frames: [frame(next / FPS)] }, tick / FPS);
    }
    return player.pose(tick / FPS).root[0];
  });
}

const speeds = (path) => path.slice(1).map((x, i) => (x - path[i]) * FPS);
const steady = (path) => speeds(path).every((speed) => Math.abs(speed - 1) < 0.06);

test("the buffer replaces frames, restarts at a gap and stays bounded", () => {
  const buffer = new FrameBuffer(3);
  buffer.put(0, [frame(0), frame(1), frame(2), frame(3)]);
  assert.equal(buffer.sample(0).root[0], 1);
  buffer.put(2, [frame(7)]);
  assert.deepEqual([buffer.end, buffer.sample(1.5).root[0]], [3, 4]);
  buffer.put(100, [frame(9)]);
  assert.deepEqual([buffer.end, buffer.sample(2).root[0]], [101, 9]);
});

test("rotations go the short way round", () => {
  const buffer = new FrameBuffer(2);
  buffer.put(0, [frame(0), frame(0, [0, 0, 0, -1])]);
  assert.deepEqual(buffer.sample(0.5).rotations[0], [0, 0, 0, 1]);
});

test("playback is steady through jitter and drift", () => {
  for (const rate of [0.99, 1.01]) assert(steady(play(60, (sent) => sent * rate + 0.05 * Math.sin(9 * sent) ** 2)));
});

test("playback keeps moving when the link slows, and then settles", () => {
  const path = play(20, (sent) => (sent < 2 ? sent : sent + 0.4));
  assert(speeds(path.slice(3 * FPS)).every((speed) => speed > 0.5));
  assert(steady(path.slice(15 * FPS)));
});

test("playback catches up after a stall", () => {
  const path = play(20, (sent) => (sent > 2 && sent < 10 ? 10 : sent));
  assert(Math.abs(path[11 * FPS] - 11) < 0.05);
  assert(steady(path.slice(11 * FPS)));
});

test("replacing the frames on show does not pop", () => {
  const player = new Player({ fps: FPS, frame: 0 }, 0);
  const turned = [0, 0.6, 0, 0.8];
  player.receive({ time: 0, first: 0, frames: Array(20).fill(frame(0)) }, 0);
  player.receive({ time: 0.1, first: 3, frames: Array(60).fill(frame(1, turned)) }, 0.1);
  assert.deepEqual(player.pose(0.1), frame(0));
  assert(player.pose(0.11).root[0] < 0.15);
  assert.deepEqual(player.pose(0.5), frame(1, turned));
});

// The page: keeps one character connected, draws it, and passes commands to it.

import { Chat } from "./panel/chat.js";
import { Meters } from "./panel/meters.js";
import { save } from "./panel/save.js";
import { Character } from "./stream/character.js";
import { Connection } from "./stream/connection.js";
import { Loop } from "./view/loop.js";
import { View } from "./view/view.js";

const RETRY = { first: 500, most: 4000 }; // milliseconds

const chat = new Chat(say);
const meters = new Meters();
const loop = new Loop(draw);
let view = null;
let character = null;

async function say(text) {
  loop.rest();
  try {
    const reply = await character.say(text);
    chat.add(reply.understood ? "reply" : "declined", reply.text);
    if (!reply.moved) loop.resume();
  } catch (error) {
    chat.add("error", `The command failed: ${error.message}.`);
  }
}

async function download(format) {
  try {
    save(`motionchain-${character.seed}.${format}`, await character.download(format));
  } catch (error) {
    chat.add("error", `The download failed: ${error.message}.`);
  }
}

function showState(state, label, notice = "") {
  document.body.dataset.state = state;
  document.getElementById("state").textContent = label;
  document.getElementById("notice").textContent = notice;
  chat.enabled = state === "live";
}

function chosenSeed() {
  const text = new URLSearchParams(location.search).get("seed");
  if (text === null) return undefined;
  if (/^\d+$/.test(text) && Number(text) < 2 ** 32) return Number(text);
  chat.add("error", `The seed must be a whole number from 0 to ${2 ** 32 - 1}, so a random one is used.`);
  return undefined;
}

async function stayConnected(seed) {
  const address = new URL("v1", location.href).href.replace(/^http/, "ws");
  for (let pause = RETRY.first; ; pause = Math.min(2 * pause, RETRY.most)) {
    const connection = new Connection(address);
    let cause = "the connection closed";
    try {
      const hello = await connection.hello;
      chat.actions = hello.actions;
      await view.load(hello.joints);
      character = await Character.spawn(connection, seed);
      character.onlatency = (milliseconds, server) => {
        meters.latency(milliseconds, server);
        loop.resume();
      };
      chat.add("note", `New character, seed ${character.seed}`);
      showState("live", "Live");
      pause = RETRY.first;
      await connection.closed;
    } catch (error) {
      cause = error.message;
      connection.close();
    }
    character = null;
    showState("offline", "Offline", `Disconnected: ${cause}. Trying again…`);
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
}

function draw(seconds) {
  const pose = character?.pose();
  if (!pose) return;
  view.draw(pose, seconds);
  meters.frame(seconds, view.figure.position);
}

function start() {
  try {
    view = new View(document.querySelector("canvas"));
  } catch {
    showState("offline", "Offline", "This page needs WebGL 2, which the browser did not provide.");
    return;
  }
  for (const button of document.querySelectorAll("[data-format]")) {
    button.addEventListener("click", () => download(button.dataset.format));
  }
  stayConnected(chosenSeed());
}

start();

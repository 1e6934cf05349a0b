// The conversation, the command box and the chips.

const EXAMPLES = [
  "walk forward",
  "now run",
  "wave with your left hand",
  "stop",
  "jump",
  "sit down",
  "do a cartwheel",
  "dance",
  "faster",
  "walk and wave",
  "jump twice, then bow",
  "what did you just do?",
];
const KEPT = 200; // lines of the conversation, and commands to recall

export class Chat {
  #log = document.getElementById("log");
  #box = document.getElementById("command");
  #history = [];
  #recalled = 0;
  #draft = "";
  #enabled = false;
  #oncommand;

  constructor(oncommand) {
    this.#oncommand = oncommand;
    this.#chips("examples", EXAMPLES);
    this.#box.addEventListener("keydown", (event) => this.#recall(event));
    this.#box.form.addEventListener("submit", (event) => {
      event.preventDefault();
      if (this.#send(this.#box.value.trim())) this.#box.value = "";
    });
    this.#box.focus();
    new ResizeObserver(() => this.#scroll()).observe(this.#log);
  }

  /** The box takes typing either way, and keeps its text until it can be sent. */
  set enabled(enabled) {
    this.#enabled = enabled;
    for (const group of document.querySelectorAll("fieldset")) group.disabled = !enabled;
  }

  set actions(names) {
    const commands = names.filter(Boolean).map((name) => name.replaceAll("_", " "));
    this.#chips("actions", commands.sort());
    document.getElementById("action-count").textContent = commands.length;
  }

  /** `kind` is "command", "reply", "declined", "error" or "note". */
  add(kind, text) {
    this.#log.append(Object.assign(document.createElement("li"), { className: kind, textContent: text }));
    if (this.#log.children.length > KEPT) this.#log.firstElementChild.remove();
    this.#scroll();
  }

  #scroll() {
    this.#log.scrollTop = this.#log.scrollHeight;
  }

  #send(text) {
    if (!text || !this.#enabled) return false;
    if (text !== this.#history.at(-1)) this.#history = [...this.#history, text].slice(-KEPT);
    this.#recalled = this.#history.length;
    this.#oncommand(text);
    this.add("command", text);
    return true;
  }

  #recall(event) {
    const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    const to = this.#recalled + step;
    if (!step || event.isComposing || to < 0 || to > this.#history.length) return;
    event.preventDefault();
    if (this.#recalled === this.#history.length) this.#draft = this.#box.value;
    this.#recalled = to;
    this.#box.value = this.#history[to] ?? this.#draft;
  }

  #chips(id, commands) {
    const chip = (text) => {
      const button = Object.assign(document.createElement("button"), { type: "button", textContent: text });
      button.addEventListener("click", ({ pointerType }) => {
        this.#send(text);
        if (pointerType === "mouse") this.#box.focus(); // on a touch screen, it would raise the keyboard
      });
      return button;
    };
    document.getElementById(id).replaceChildren(...commands.map(chip));
  }
}

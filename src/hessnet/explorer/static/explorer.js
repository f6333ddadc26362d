// The page does no maths. It sends each change to the server and shows the answer.

import { arrival, remember } from "./address.js";
import { fillLater } from "./later.js";
import { morph } from "./morph.js";

const page = document.querySelector("#page");
const message = document.querySelector("#message");
const narrow = matchMedia("screen and (max-width: 40rem)");
const undone = []; // for each change, the texts that take it back
const waiting = [];
let state = {};
let working = false;
let draft; // the field with typing that has not been sent
let drag; // stands for the latest press of the pointer, until a key is pressed
let lastDrag; // that of the change before

/** Changes go out one at a time, each on the state that the last one left. */
async function send(change) {
  if (change.source?.type === "range" && waiting.at(-1)?.source === change.source) waiting.pop();
  waiting.push(change);
  if (working) return;
  working = page.ariaBusy = true;
  try {
    while (waiting.length) await apply(waiting.shift());
  } finally {
    working = page.ariaBusy = false;
  }
}

/** Nothing is changed here until the server has answered, so a failure loses nothing. */
async function apply({ name = "", value = "", source, link, place, drag }) {
  // A "Next" that had to wait goes on from where the last one arrived.
  if (source?.type === "submit" && source.name === name) {
    if (source.ariaDisabled === "true") return;
    value = source.value;
  }
  const undo = name === "undo";
  const from = link ?? { ...state, ...place, ...(undo && undone.at(-1)) };
  const reply = await ask({ state: from, name: undo ? "" : name, value, narrow: narrow.matches });
  if (reply.error) {
    waiting.length = 0; // what follows was meant for the refused value
    if (!link || reply.silent) return complain(reply.error, source);
    await apply({});
    return complain(`this link cannot be shown: ${reply.error}`);
  }
  if (link) undone.length = 0;
  if (undo) undone.pop();
  if (reply.undo) {
    // One Undo takes back a whole drag of a slider.
    if (!drag || drag !== lastDrag) undone.push(reply.undo);
    lastDrag = drag;
  }
  state = reply.state;
  show(reply.html);
  remember(state, reply.place);
  fillLater(() => ask({ state: reply.state, name: "later", value: "" }));
}

async function ask(request) {
  try {
    const response = await fetch("view", { method: "POST", body: JSON.stringify(request) });
    return await response.json();
  } catch {
    return { error: "the explorer did not answer; is `hessnet explore` still running?", silent: true };
  }
}

function show(html) {
  const shape = () => page.querySelector(".diagram")?.getAttribute("viewBox");
  const before = shape();
  message.hidden = true;
  morph(page, html, (field) => field === draft || waiting.some((change) => change.field === field));
  page.querySelector("[name=undo]").ariaDisabled = !undone.length;
  if (shape() && shape() !== before) {
    // A tall network has its outputs and its loss halfway down.
    const box = page.querySelector(".diagram").parentNode;
    box.scrollTop = (box.scrollHeight - box.clientHeight) / 2;
  }
  for (const row of page.querySelectorAll(".scroll .current:not(.current ~ *)")) {
    const box = row.closest(".scroll");
    box.scrollTop = row.offsetTop - box.clientHeight / 2;
  }
}

/** A button that uses a field's value names that field, and its messages go beside it. */
const fieldOf = (source) =>
  source.dataset.uses ? page.querySelector(`[name=${source.dataset.uses}]`) : source;

function complain(text, source) {
  const field = source && fieldOf(source);
  for (const option of field?.options ?? []) option.selected = option.defaultSelected;
  // What was worked out from the field's last value would pass for the result of this one.
  for (const result of page.querySelectorAll("[data-from]")) result.hidden ||= result.dataset.from === field?.name;
  message.textContent = text;
  message.hidden = false;
  if (field?.matches("input, select, textarea")) {
    field.setAttribute("aria-invalid", "true");
    field.setAttribute("aria-errormessage", "message");
  }
  const box = field?.getBoundingClientRect() ?? { left: 16, bottom: 56 };
  message.style.left = "0";
  const room = document.documentElement.clientWidth - message.offsetWidth - 8;
  message.style.left = `${Math.max(8, Math.min(box.left, room)) + scrollX}px`;
  message.style.top = `${box.bottom + scrollY + 6}px`;
}

function edit(field) {
  if (draft === field) draft = undefined;
  send({ name: field.name, value: field.value, source: field, field, drag: field.type === "range" && drag });
}

function press(target) {
  const source = target.closest("button, [data-name]");
  if (!source) return;
  // Text that was refused is sent again first, and if it fails again the button does nothing.
  const field = fieldOf(source);
  if (field !== source && (field.ariaInvalid || !source.name)) edit(field);
  const { name, value } = source.dataset.name ? source.dataset : source;
  if (name) send({ name, value, source });
}

page.addEventListener("click", (event) => {
  const source = event.target.closest(".clickable");
  if (!source) return press(event.target);
  const box = source.getBoundingClientRect();
  const x = (2 * (event.clientX - box.left)) / box.width - 1;
  const y = 1 - (2 * (event.clientY - box.top)) / box.height;
  send({ name: "point", value: `${x},${y}`, source });
});
page.addEventListener("pointerdown", () => (drag = {}));
page.addEventListener("input", ({ target }) => {
  if (target.matches("select, [type=range]")) edit(target);
  else draft = target;
});
// Not "change": browsers disagree on whether it follows text that a script has also set.
page.addEventListener("focusout", ({ target }) => {
  // A switch to another window leaves the field active, and its text unfinished.
  if (target === draft && (document.hasFocus() || document.activeElement !== target)) edit(target);
});

const SHIFTS = { ArrowUp: "0.1", ArrowDown: "-0.1" };

/** A slider has no use for letters and digits, so those stay shortcuts. */
const takesKey = (target, key) => target.matches("input, select, textarea") && !(target.type === "range" && key.length === 1);

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  drag = undefined;
  if (event.isComposing) return;
  if (key === "Escape") {
    if (draft?.type === "text") draft = undefined;
    return send({});
  }
  if (key === "Enter" && target.type === "text") {
    if (target === draft || target.ariaInvalid) edit(target);
  } else if (key in SHIFTS && target.name?.startsWith("value:")) {
    // The server adds the step to the number that it has, with all its digits.
    if (target === draft) edit(target);
    send({ name: target.name.replace("value:", "shift:"), value: SHIFTS[key], source: target });
  } else if (target.matches("[role=button]") && (key === "Enter" || key === " ")) press(target);
  else if (takesKey(target, key) || event.ctrlKey || event.metaKey || event.altKey) return;
  else {
    const button = page.querySelector(`[aria-keyshortcuts="${CSS.escape(key)}"]`);
    if (!button) return;
    press(button);
  }
  event.preventDefault();
});

narrow.addEventListener("change", () => send({}));
addEventListener("popstate", () => send(arrival()));
send(arrival());

// The page does no maths. It sends each change to the server and shows the answer.

const page = document.querySelector("#page");
const message = document.querySelector("#message");
const undone = [];
const waiting = [];
let state = {};
let working = false;

/** Changes go out one at a time, each on the state that the last one left. */
async function send(change) {
  if (change.source?.type === "range" && waiting.at(-1)?.source === change.source) waiting.pop();
  waiting.push(change);
  if (working) return;
  working = page.ariaBusy = true;
  while (waiting.length) await apply(waiting.shift());
  working = page.ariaBusy = false;
}

async function apply({ name = "", value = "", source, from }) {
  if (name === "undo") {
    if (!undone.length) return;
    [name, value, from] = ["view", state.view, undone.pop()];
  }
  // A "Next" that had to wait goes on from where the last one arrived.
  if (source?.type === "submit" && source.name === name) {
    if (source.ariaDisabled === "true") return;
    value = source.value;
  }
  const reply = await ask({ state: from ?? state, name, value });
  if (reply.error && from && Object.keys(from).length) {
    await apply({ from: state });
    return complain(`this link cannot be shown: ${reply.error}`);
  }
  if (reply.error) {
    waiting.length = 0; // what follows was meant for the refused value
    return complain(reply.error, source);
  }
  if (reply.undoable) undone.push(state);
  state = reply.state;
  show(reply.html);
  remember();
}

async function ask(request) {
  try {
    const response = await fetch("view", { method: "POST", body: JSON.stringify(request) });
    return await response.json();
  } catch {
    return { error: "the explorer did not answer; is `hessnet explore` still running?" };
  }
}

let remembering;
function remember() {
  // Browsers limit how often the address may change, and a slider would pass that limit.
  clearTimeout(remembering);
  remembering = setTimeout(() => history.replaceState(null, "", `#${new URLSearchParams(state)}`), 80);
}

function show(html) {
  const fresh = document.createElement("template");
  fresh.innerHTML = html;
  message.hidden = true;
  morph(page, fresh.content);
  page.querySelector("[name=undo]").ariaDisabled = !undone.length;
  for (const row of page.querySelectorAll(".scroll .current:not(.current ~ *)")) {
    const box = row.closest(".scroll");
    box.scrollTop = row.offsetTop - box.clientHeight / 2;
  }
}

/** Change only what differs, so that focus, scrolling and a dragged slider are kept. */
function morph(old, fresh) {
  const children = [...fresh.childNodes];
  children.forEach((child, i) => {
    const there = old.childNodes[i];
    if (there?.isEqualNode(child)) return;
    if (!there) old.append(child);
    else if (there.nodeName !== child.nodeName) there.replaceWith(child);
    else if (there.nodeType !== Node.ELEMENT_NODE) {
      if (there.data !== child.data) there.data = child.data;
    } else morphElement(there, child);
  });
  while (old.childNodes.length > children.length) old.lastChild.remove();
}

function morphElement(old, fresh) {
  const value = fresh.value;
  const isField = old.matches("input, select, textarea");
  const sameField = isField && old.name === fresh.name;
  const typing = old.defaultValue === fresh.defaultValue && old.nodeName !== "SELECT";
  const held = old === document.activeElement || old.type === "textarea";
  const inUse = sameField && held && (typing || old.type === "range");
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  morph(old, fresh);
  if (isField && !inUse) old.value = value;
}

/** A button's message goes beside the field whose value it uses. */
const fieldOf = (source) =>
  source.dataset.beside ? page.querySelector(`[name=${source.dataset.beside}]`) : source;

function complain(text, source) {
  const field = source && fieldOf(source);
  for (const option of field?.options ?? []) option.selected = option.defaultSelected;
  message.textContent = text;
  message.hidden = false;
  field?.setAttribute("aria-invalid", "true");
  field?.setAttribute("aria-errormessage", "message");
  const box = field?.getBoundingClientRect() ?? { left: 16, bottom: 56 };
  message.style.left = "0";
  const room = document.documentElement.clientWidth - message.offsetWidth - 8;
  message.style.left = `${Math.max(8, Math.min(box.left, room)) + scrollX}px`;
  message.style.top = `${box.bottom + scrollY + 6}px`;
}

function press(target) {
  const source = target.closest("button[name], [data-name]");
  if (!source) return;
  const field = fieldOf(source);
  if (field !== source && field.value !== field.defaultValue && field.ariaInvalid) return;
  const { name, value } = source.dataset.name ? source.dataset : source;
  send({ name, value, source });
}

const edit = (source) => send({ name: source.name, value: source.value, source });

page.addEventListener("click", (event) => {
  const source = event.target.closest(".clickable");
  if (!source) return press(event.target);
  const box = source.getBoundingClientRect();
  const x = (2 * (event.clientX - box.left)) / box.width - 1;
  const y = 1 - (2 * (event.clientY - box.top)) / box.height;
  send({ name: "point", value: `${x},${y}`, source });
});
page.addEventListener("change", ({ target }) => target.type === "range" || edit(target));
page.addEventListener("input", ({ target }) => target.type === "range" && edit(target));

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (key === "Escape") {
    if (target.type === "text") target.value = target.defaultValue;
    return send({});
  }
  if (target.matches("input.cell") && (key === "ArrowUp" || key === "ArrowDown")) {
    const moved = Number(target.value.replace("−", "-")) + (key === "ArrowUp" ? 0.1 : -0.1);
    if (!Number.isNaN(moved)) target.value = Number(moved.toFixed(10));
    edit(target);
  } else if (target.matches("[role=button]") && (key === "Enter" || key === " ")) press(target);
  else if (target.matches("input, select, textarea") || event.ctrlKey || event.metaKey || event.altKey) return;
  else {
    const button = page.querySelector(`[aria-keyshortcuts="${CSS.escape(key)}"]`);
    if (!button) return;
    press(button);
  }
  event.preventDefault();
});

const open = () => send({ from: Object.fromEntries(new URLSearchParams(location.hash.slice(1))) });
addEventListener("hashchange", open);
open();

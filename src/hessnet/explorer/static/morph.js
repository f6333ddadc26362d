// Brings the page to a new state by changing only what differs, so that the focus, the caret,
// scrolling and a dragged slider are kept.

/** `inUse` tells whether a field holds text that is newer than the reply. */
export function morph(page, html, inUse) {
  const fresh = document.createElement("template");
  fresh.innerHTML = html;
  const around = [];
  for (let node = document.activeElement; page.contains(node); node = node.parentNode) around.push(node);
  morphChildren(page, fresh.content, inUse);
  if (around.length && !around[0].isConnected) {
    // The control has gone, as "Clear" does. The keyboard goes on from where it stood.
    const holder = around.find((node) => node.isConnected && node.matches("section, main, #page"));
    holder.tabIndex = -1;
    holder.focus({ preventScroll: true });
  }
}

/** Nodes are matched by key, and those of one key in order. So no control turns into another. */
function keyOf(node) {
  if (node.nodeType !== Node.ELEMENT_NODE) return node.nodeName;
  const name = (node.nodeName === "LABEL" ? node.querySelector("[name]") : node).getAttribute("name");
  return `${node.nodeName} ${node.id || node.dataset.key || name}`;
}

function morphChildren(old, fresh, inUse) {
  const spare = new Map();
  for (const node of [...old.childNodes].reverse()) {
    const key = keyOf(node);
    if (!spare.has(key)) spare.set(key, []);
    spare.get(key).push(node);
  }
  const pairs = [...fresh.childNodes].map((child) => [spare.get(keyOf(child))?.pop(), child]);
  for (const node of [...spare.values()].flat()) node.remove();
  let next = old.firstChild;
  for (const [there, child] of pairs) {
    // Moving a node drops its focus, so the others are moved around it.
    if (there && (there === next || there.contains(document.activeElement))) next = there.nextSibling;
    else old.insertBefore(there ?? child, next);
    if (there) morphNode(there, child, inUse);
  }
}

const FIELDS = "input, select, textarea";

function morphNode(old, fresh, inUse) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  if (old.id === "later") {
    old.ariaBusy = true; // it keeps what it shows until its own reply comes
    return;
  }
  const isField = old.matches(FIELDS);
  // What is typed is no attribute, so equal nodes may still hold different text.
  if (!isField && old.isEqualNode(fresh) && !old.querySelector(FIELDS)) return;
  const value = isField && (inUse(old) ? old.value : fresh.value);
  const selected = old.value && old.selectionStart === 0 && old.selectionEnd === old.value.length;
  for (const name of old.getAttributeNames()) {
    // A section that stands in for a control keeps the focus only while it has a tabindex.
    const holds = name === "tabindex" && old === document.activeElement;
    if (!fresh.hasAttribute(name) && !holds) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  morphChildren(old, fresh, inUse);
  if (isField && old.value !== value) old.value = value;
  if (selected && old === document.activeElement) old.select();
}

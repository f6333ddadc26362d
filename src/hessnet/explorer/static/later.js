// The slow part of a view is asked for once the changes pause, so that it never holds one up.

import { morph } from "./morph.js";

const PAUSE = 80; // milliseconds
let wanted, timer, asking;

/** `ask` fetches the part for the state that is now on show. */
export function fillLater(ask) {
  clearTimeout(timer);
  wanted = document.querySelector("#later") && ask;
  if (wanted) timer = setTimeout(fill, PAUSE);
}

async function fill() {
  if (asking || !wanted) return;
  if (document.querySelector("#page").ariaBusy === "true") return fillLater(wanted);
  const ask = (asking = wanted);
  const reply = await ask();
  asking = undefined;
  if (ask !== wanted) return fillLater(wanted);
  wanted = undefined;
  const part = document.querySelector("#later");
  if (reply.error) part.textContent = reply.error;
  else morph(part, reply.html, () => false);
  part.ariaBusy = false;
}

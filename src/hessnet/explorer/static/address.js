// The address holds the state, and the browser's history holds the views that were visited.

let visit; // shared by the entries that stem from one opened link
let written;
let unwritten;
let timer;

/** Where the reader has arrived: at another `place` of this visit, or else at a `link`. */
export function arrival() {
  clearTimeout(timer);
  unwritten = written = undefined;
  if (visit && history.state?.visit === visit) return { place: history.state.place };
  visit = history.state?.visit ?? Math.random();
  return { link: Object.fromEntries(new URLSearchParams(location.hash.slice(1))) };
}

export function remember(state, place) {
  const entry = [{ visit, place }, "", `#${new URLSearchParams(state)}`];
  const moved = written && written !== JSON.stringify(place);
  if (moved) {
    write();
    history.pushState(...entry);
  } else {
    // Browsers limit how often the address may change, and a slider would pass that limit.
    clearTimeout(timer);
    unwritten = entry;
    timer = setTimeout(write, 80);
  }
  written = JSON.stringify(place);
}

function write() {
  if (unwritten) history.replaceState(...unwritten);
  unwritten = undefined;
}

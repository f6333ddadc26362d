// Every text on the page that is too small, clipped, printed over another, or broken mid-word.
least => {
  const faults = [], drawn = new Map(), page = document.documentElement;
  const beyond = (box, frame) => box.left < frame.left - 1 || box.right > frame.right + 1;
  if (page.scrollWidth > page.clientWidth) faults.push("the page scrolls sideways");
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    const node = walker.currentNode, owner = node.parentElement, text = node.data.trim();
    if (!text || owner.matches("style") || owner.closest("thead") && !owner.checkVisibility()) continue;
    if (!owner.checkVisibility()) {
      if (text != "–") faults.push(`hidden: ${text}`);
      continue;
    }
    const svg = owner.closest("svg"), range = new Range();
    const scale = svg ? svg.getScreenCTM().a : 1;
    if (parseFloat(getComputedStyle(owner).fontSize) * scale < least) faults.push(`small: ${text}`);
    range.selectNodeContents(node);
    const box = range.getBoundingClientRect();
    for (const frame of [svg, owner.closest("td, th"), owner.closest(".scrolling"), page]) {
      const edges = frame?.getBoundingClientRect();
      if (frame && (beyond(box, edges) || svg == frame && (box.top < edges.top - 1 || box.bottom > edges.bottom + 1)))
        faults.push(`clipped: ${text}`);
    }
    if (svg) {
      const others = drawn.get(svg) ?? drawn.set(svg, []).get(svg);
      for (const [other, its] of others) {
        const across = Math.min(box.right, its.right) - Math.max(box.left, its.left);
        const down = Math.min(box.bottom, its.bottom) - Math.max(box.top, its.top);
        if (across > 3 && down > 3) faults.push(`overprinted: ${text} and ${other}`);
      }
      others.push([text, box]);
    } else {
      for (const word of node.data.matchAll(/\b[A-Za-z]{4,12}\b/g)) {
        range.setStart(node, word.index);
        range.setEnd(node, word.index + word[0].length);
        if (new Set([...range.getClientRects()].map(each => each.top)).size > 1) faults.push(`broken: ${word[0]}`);
      }
    }
  }
  return faults;
}

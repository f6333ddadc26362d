// Lists the text that is too small, cut off or overprinted, and the boxes that are too small to touch.
({ leastText, leastBox, scrolls }) => {
  const faults = [];
  const width = document.documentElement.clientWidth;
  const scale = (node) => node.closest("svg")?.getScreenCTM().a ?? 1;
  const outside = (box, frame) =>
    box.left < frame.left - 1 || box.right > frame.right + 1 || box.top < frame.top - 3 || box.bottom > frame.bottom + 3;
  if (document.documentElement.scrollWidth > width) faults.push("the page scrolls sideways");

  const drawn = new Map();
  const walker = document.createTreeWalker(document.querySelector("#page"), NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    const text = walker.currentNode.data.trim(), node = walker.currentNode.parentElement;
    if (!text || node.closest("select, textarea") || !node.checkVisibility({ visibilityProperty: true })) continue;
    const range = document.createRange();
    range.selectNode(walker.currentNode);
    const box = range.getBoundingClientRect(), svg = node.closest("svg");
    const size = parseFloat(getComputedStyle(node).fontSize) * scale(node);
    if (size < leastText) faults.push(`${size.toFixed(1)} px: ${text}`);
    const frames = [
      svg && getComputedStyle(svg).overflowX !== "visible" && svg,
      !(scrolls && node.closest(".sideways, .scroll")) && node.closest(".card, header, main"),
    ];
    if (frames.some((frame) => frame && outside(box, frame.getBoundingClientRect()))) faults.push(`cut off: ${text}`);
    if (!svg) continue;
    if (!drawn.has(svg)) drawn.set(svg, []);
    for (const [other, at] of drawn.get(svg)) {
      const across = Math.min(box.right, at.right) - Math.max(box.left, at.left);
      const down = Math.min(box.bottom, at.bottom) - Math.max(box.top, at.top);
      if (across > 1 && down > size / 2) faults.push(`overprinted: ${text} and ${other}`);
    }
    drawn.get(svg).push([text, box]);
  }
  for (const field of document.querySelectorAll("input:not([type])")) {
    const box = field.getBoundingClientRect();
    if (Math.min(box.width, box.height) < leastBox) faults.push(`${box.width} × ${box.height} px: ${field.name}`);
    if (field.scrollWidth > field.clientWidth + 1) faults.push(`cut off: ${field.value}`);
  }
  return faults;
}

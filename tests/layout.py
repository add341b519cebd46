"""Scripts that find the faults of a page's layout, in any browser and with any font."""

FAULTS = r"""
function* texts(page) {
  const walker = page.createTreeWalker(page.body, NodeFilter.SHOW_TEXT), range = page.createRange();
  while (walker.nextNode()) {
    const node = walker.currentNode;
    range.selectNodeContents(node);
    if (node.data.trim() && range.getBoundingClientRect().width) yield [node, range];
  }
}
// List the texts that run out of their cell or their card, or that break within a figure.
function cutTexts(page) {
  const cut = [];
  for (const [node, range] of texts(page)) {
    const parent = node.parentElement, own = range.getBoundingClientRect();
    const holders = [parent.closest("td, th, li"), parent.closest(".tb-card, .tb-case")].filter(Boolean);
    const rooms = holders.map(holder => holder.getBoundingClientRect());
    const figure = /^[×÷<>]? ?[\d.,]+%?$/.test(node.data.trim()) && !parent.closest("bdi");
    const outside = rooms.some(room => own.left < room.left - 1 || own.right > room.right + 1);
    if (outside || (figure && range.getClientRects().length > 1)) cut.push(node.data);
  }
  return cut;
}
// List the rows whose figures do not run from left to right on one line, after any name that is on it.
function jumbledRows(page) {
  return [...page.querySelectorAll("table:not(.tb-waterfall) tr")].filter(row => {
    const boxes = [...row.cells].map(cell => cell.getBoundingClientRect()).filter(box => box.width);
    if (boxes.length > 1 && boxes[0].bottom <= boxes[1].top + 1) boxes.shift();
    return boxes.slice(1).some((box, i) => box.left < boxes[i].right - 1 || box.top > boxes[i].bottom);
  }).map(row => row.innerText);
}
// List the words that break though a line of a phone or of a table could hold them.
// Only running text may break at a hyphen.
function brokenWords(page) {
  const broken = [];
  for (const [node, range] of texts(page)) {
    if (range.getClientRects().length < 2) continue;
    const line = node.parentElement.closest(".tb-card, .tb-case, main, .tb").clientWidth;
    const words = node.parentElement.closest("bdi") ? /[!-~…]+/g : /\d+(?:[-\/]\d+)+|\w+/g;
    for (const word of node.data.matchAll(words)) {
      range.setStart(node, word.index);
      range.setEnd(node, word.index + word[0].length);
      const boxes = [...range.getClientRects()].filter(box => box.width);
      const width = boxes.reduce((sum, box) => sum + box.width, 0);
      const split = boxes.some(box => Math.abs(box.top - boxes[0].top) > 5);
      // Shading cuts a quoted run of letters and signs into words, and the run may be longer than a line.
      const runs = node.parentElement.closest("blockquote")?.textContent.match(/[!-~]{30,}/g) ?? [];
      if (runs.some(run => run.includes(word[0]))) continue;
      if (split && width < Math.min(0.7 * line, 400)) broken.push(word[0]);
    }
  }
  return broken;
}
"""

// Lays the page out for paper before it is printed, since a canvas cannot follow a style sheet.

/** `redraw` is called whenever the layout has changed. page.css styles the class `printing`. */
export function followPrinting(redraw) {
  const root = document.documentElement;
  const lay = (isPrinting) => {
    if (root.classList.contains("printing") === isPrinting) return;
    root.classList.toggle("printing", isPrinting);
    if (isPrinting) document.querySelectorAll(".scroll > table").forEach(split);
    else for (const part of document.querySelectorAll("table.part")) part.remove();
    redraw();
  };
  addEventListener("beforeprint", () => lay(true));
  addEventListener("afterprint", () => lay(false));
}

/** A table that is too wide goes on in parts below, each of which repeats the first column. */
function split(table) {
  const room = table.parentNode.clientWidth;
  if (table.offsetWidth <= room + 1) return;
  const [first, ...widths] = [...table.rows[0].cells].map((cell) => cell.offsetWidth);
  const parts = [];
  let taken = Infinity;
  widths.forEach((width, i) => {
    if (taken + width > room) {
      parts.push([0]);
      taken = first;
    }
    parts.at(-1).push(i + 1);
    taken += width;
  });
  for (const columns of parts) {
    const part = table.cloneNode(true);
    part.className = "part";
    for (const row of part.rows) {
      row.replaceChildren(...[...row.cells].filter((_, i) => columns.includes(i)));
    }
    table.parentNode.append(part);
  }
}

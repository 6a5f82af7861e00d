// A backtest's planted faults: for each column, which of them a monitor would have caught.

import { badge, caption, card, h, name, quiet, remark, table } from "./dom.js";

/** Each with its heading, its tone, and which faults it lists. */
const GROUPS = [
  ["Never caught", "bad", ({ caught }) => caught === 0],
  ["Sometimes", "warn", ({ caught, tried }) => caught > 0 && caught < tried],
  ["Always", "good", ({ caught, tried }) => caught === tried],
];

export function plantedFaults({ summary, columns, warnings }) {
  const line = (tone, { fault, caught, tried }) =>
    h("li", {}, badge(tone, `${caught} of ${tried}`), name(fault));
  const lists = (faults) =>
    GROUPS.map(([, tone, belongs]) => {
      const lines = faults.filter(belongs).map((each) => line(tone, each));
      return lines.length > 0 && h("ul", {}, lines);
    });
  const rows = columns.map(([column, faults], i) => [
    i,
    [column === null ? quiet("Whole rows") : name(column), ...lists(faults)],
  ]);
  return card(
    "sensitivity",
    "What a monitor would miss",
    warnings.map(remark),
    rows.length > 0 && [
      h("p", {}, summary),
      table("Planted faults", ["Column", ...GROUPS.map(([heading]) => heading)], rows),
      caption(
        "Each trial put one fault into one day of this history. It was caught if a new incident " +
          "opened in that column, and was not muted.",
      ),
    ],
  );
}

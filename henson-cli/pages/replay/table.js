// The table that shows where the time went.

import { fill, find, make } from "henson/dom.js";
import { colours, duration, share, subjects } from "henson/replay/run.js";

/** @typedef {"own" | "critical" | "count" | "mean" | "longest"} Key */

/** The columns, each with its title, its meaning and its format. @type {[Key, string, string, (value: number) => string][]} */
const COLUMNS = [
  ["own", "own time", "Over all threads, without the events within it", duration],
  ["critical", "critical", "Its share of the critical path", share],
  ["count", "count", "The number of events", (count) => count.toLocaleString("en")],
  ["mean", "mean", "Of one event", duration],
  ["longest", "longest", "Of one event", duration],
];
const MAX_ROWS = 500;

/** @type {Key} */
let order = "own";

/** @param {number | null} chosen @param {(subject: number) => void} choose */
export function showTable(chosen, choose) {
  const title = (/** @type {(typeof COLUMNS)[number]} */ [key, name, title]) => {
    const onclick = () => {
      order = key;
      showTable(chosen, choose);
    };
    return make("th", { title, onclick, ariaSort: key === order ? "descending" : null }, name);
  };
  const row = (/** @type {number} */ id) => {
    const subject = subjects[id];
    const swatch = make("span", { className: "swatch" });
    swatch.style.background = colours[id];
    const cells = COLUMNS.map(([key, , , format]) =>
      make("td", {}, (subject.count > 0 || subject[key] > 0) && format(subject[key])),
    );
    const label = make("td", { title: subject.label }, swatch, make("code", {}, subject.label));
    return make(
      "tr",
      { onclick: () => choose(id), className: id === chosen ? "chosen" : "" },
      label,
      ...cells,
    );
  };
  const ids = [...subjects.keys()]
    .filter((id) => subjects[id].own > 0)
    .sort((a, b) => subjects[b][order] - subjects[a][order]);
  const head = make("thead", {}, make("tr", {}, make("th"), ...COLUMNS.map(title)));
  fill(find("totals", HTMLElement), [
    make("h2", {}, "Where the time went"),
    make("table", {}, head, make("tbody", {}, ...ids.slice(0, MAX_ROWS).map(row))),
    ids.length > MAX_ROWS &&
      make("p", { className: "faint" }, `The first ${MAX_ROWS} of ${ids.length}.`),
  ]);
}

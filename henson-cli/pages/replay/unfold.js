// The graph at one moment: what runs, and how far each loop has unfolded.

import { find, shape } from "henson/dom.js";
import { Picture } from "henson/picture.js";
import {
  bySubject,
  eventAt,
  events,
  laneColour,
  lanes,
  search,
  started,
  subjects,
  svg,
} from "henson/replay/run.js";

/** The least width of a cell, which stands for one item or for several neighbours. */
const CELL = 5;
/** How many items that run beside the first are drawn behind their node. */
const COPIES = 3;

export const picture = new Picture(find("graph", HTMLElement));
picture.show(svg, "This workflow is too large to draw.");

/** What one node shows: its counts, and a cell for each item of the loop around it. */
class Gauge {
  text = shape("text", { y: 9 });
  /** The run of the loop that the cells show. @type {number | undefined} */
  run;
  /** The cells, each with the time at which its items are done and the lane of the last. @type {{element: Element, end: number, lane: number}[]} */
  cells = [];
  /** @type {(item: number) => number} */
  cellOf = () => -1;

  /** @param {number} subject @param {SVGSVGElement} frame */
  constructor(subject, frame) {
    this.subject = subject;
    this.frame = frame;
    const outline = picture.nodes[subject].querySelector(".node > .shape");
    this.copies = Array.from({ length: outline ? COPIES : 0 }, (_, index) => {
      const copy = /** @type {SVGElement} */ (outline?.cloneNode());
      copy.setAttribute("class", "copy");
      copy.setAttribute("transform", `translate(${3.5 * (index + 1)} ${-3.5 * (index + 1)})`);
      picture.nodes[subject].firstChild?.after(copy);
      return copy;
    });
    frame.append(this.text);
  }

  /** @param {number} time @param {number[]} running */
  show(time, running) {
    const { within, count } = subjects[this.subject];
    const { ends } = bySubject[this.subject];
    const runs = within === null ? [] : bySubject[within].ids;
    const run = runs[Math.max(0, started(runs, time) - 1)];
    if (run !== this.run) this.unfold(run);

    const items = [...new Set(running.map((id) => events.item[id]))]
      .filter(Number.isFinite)
      .sort((a, b) => a - b);
    const word = within !== null && subjects[within].kind === "while" ? "pass" : "item";
    const now =
      items.length > 2
        ? `${items.length} at once`
        : items.length > 0
          ? `${word} ${items.join(", ")}`
          : "running";
    const done = `${search(ends.length, (index) => ends[index] <= time)}/${count}`;
    this.text.textContent = running.length > 0 ? `${done} · ${now}` : done;
    for (const [index, copy] of this.copies.entries())
      copy.style.display = index + 1 < running.length ? "" : "none";
    const busy = new Set(items.map(this.cellOf));
    for (const [index, { element, end, lane }] of this.cells.entries()) {
      const fill = busy.has(index) ? "#e0610e" : end <= time ? laneColour(lane) : "#ccd3dc";
      if (element.getAttribute("fill") !== fill) element.setAttribute("fill", fill);
    }
  }

  /** Makes the cells for one run of the loop. @param {number} run */
  unfold(run) {
    const { ids } = bySubject[this.subject];
    const inside = ids.slice(started(ids, events.start[run] - 1), started(ids, events.end[run]));
    const first = inside.reduce((least, id) => Math.min(least, events.item[id]), Infinity);
    const items = inside.reduce((most, id) => Math.max(most, events.item[id] - first + 1), 0) || 0;
    const width = this.frame.width.baseVal.value;
    const count = Math.min(items, Math.floor(width / CELL));
    const pitch = Math.min(width / count, 24);
    this.run = run;
    this.cellOf = (item) => Math.floor(((item - first) * count) / items);
    this.cells = Array.from({ length: count }, (_, index) => {
      const element = shape("rect", {
        x: index * pitch,
        y: 13,
        width: pitch - 1,
        height: 9,
        rx: 1,
      });
      return { element, end: Number.NaN, lane: 0 };
    });
    for (const id of inside) {
      const cell = this.cells[this.cellOf(events.item[id])];
      if (cell && !(cell.end > events.end[id]))
        Object.assign(cell, { end: events.end[id], lane: events.lane[id] });
    }
    this.frame.replaceChildren(this.text, ...this.cells.map((cell) => cell.element));
  }
}

const gauges = picture.nodes.map((node, subject) => {
  const frame = node.querySelector(".gauge");
  return frame instanceof SVGSVGElement ? new Gauge(subject, frame) : null;
});

/** @param {number} time */
export function showMoment(time) {
  const now = lanes.flatMap((lane) => lane.rows.flatMap((row) => eventAt(row, time) ?? []));
  /** @type {number[][]} */
  const running = subjects.map(() => []);
  for (const id of now) running[events.subject[id]].push(id);
  picture.nodes.forEach((node, subject) => {
    const { ids } = bySubject[subject];
    node.classList.toggle("running", running[subject].length > 0);
    node.classList.toggle("ahead", node.matches(".node") && events.start[ids[0]] > time);
    gauges[subject]?.show(time, running[subject]);
  });
}

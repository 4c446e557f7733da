// The run's events, in tables that a binary search can use. Times are in nanoseconds.

import { pageData } from "henson/dom.js";

/**
 * @typedef {object} Subject A node of the graph, a kind of wait, or the time outside all events.
 * @property {string} name
 * @property {string} label
 * @property {string} kind
 * @property {number | null} within The innermost loop around it.
 * @property {number} count
 * @property {number} own
 * @property {number} mean
 * @property {number} longest
 * @property {number} critical
 *
 * @typedef {{rank: number, thread: number, place: string, busy: number}} Thread
 * @typedef {Record<"starts" | "lengths" | "subjects" | "unfinished", number[]> & {items: (number | null)[]}} Columns
 * @typedef {Thread & {rows: number[][]}} Lane Each row has the events of one depth, in order.
 */

/** @type {{name: string, headline: string, notices: string[], end: number, svg: string | null, subjects: Subject[], lanes: (Thread & Columns)[], path: number[][]}} */
const data = pageData();
export const { name, headline, notices, end, svg, subjects } = data;

const count = data.lanes.reduce((sum, lane) => sum + lane.starts.length, data.path[0].length);
/**
 * The events' fields, indexed by event. Those of the critical path come last. A missing item is
 * NaN.
 */
export const events = {
  start: new Float64Array(count),
  end: new Float64Array(count),
  item: new Float64Array(count).fill(Number.NaN),
  subject: new Uint32Array(count),
  lane: new Uint32Array(count),
};
/** The events that the trace has no end of. @type {Set<number>} */
export const unfinished = new Set();
/** Each subject's events by their starts, and their ends in order. */
export const bySubject = subjects.map(() => ({
  ids: /** @type {number[]} */ ([]),
  ends: new Float64Array(),
}));

let added = 0;

/** @param {number} start @param {number} length @param {number} subject @param {number} lane */
function add(start, length, subject, lane) {
  events.start[added] = start;
  events.end[added] = start + length;
  events.subject[added] = subject;
  events.lane[added] = lane;
  return added++;
}

/** @type {Lane[]} */
export const lanes = data.lanes.splice(0).map((lane, number) => {
  /** @type {number[][]} */
  const rows = [];
  /** @type {number[]} */
  const open = [];
  let start = 0;
  for (const index of lane.unfinished) unfinished.add(added + index);
  lane.subjects.forEach((subject, index) => {
    start += lane.starts[index];
    const id = add(start, lane.lengths[index], subject, number);
    events.item[id] = lane.items[index] ?? Number.NaN;
    while (open.length > 0 && events.end[open[open.length - 1]] <= start) open.pop();
    rows[open.length] ??= [];
    rows[open.length].push(id);
    open.push(id);
    bySubject[subject].ids.push(id);
  });
  return { rank: lane.rank, thread: lane.thread, place: lane.place, busy: lane.busy, rows };
});

for (const each of bySubject) {
  each.ids.sort((a, b) => events.start[a] - events.start[b]);
  each.ends = Float64Array.from(each.ids, (id) =>
    unfinished.has(id) ? Infinity : events.end[id],
  ).sort();
}

/** The critical path, as a row. */
export const path = data.path[0].map((lane, index) =>
  add(index > 0 ? events.end[added - 1] : 0, data.path[2][index], data.path[1][index], lane),
);

/** Binary search: how many of `count` indices pass `test`, given that those come first. @param {number} count @param {(index: number) => boolean} test */
export function search(count, test) {
  let [low, high] = [0, count];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (test(middle)) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** How many of `ids` have started by `time`. @param {number[]} ids @param {number} time */
export function started(ids, time) {
  return search(ids.length, (index) => events.start[ids[index]] <= time);
}

/** The event of `row` that runs at `time`. @param {number[]} row @param {number} time */
export function eventAt(row, time) {
  const id = row[started(row, time) - 1];
  return events.end[id] > time || unfinished.has(id) ? id : undefined;
}

/** The nearest time after or before `time` at which an event starts or ends. @param {number} time @param {1 | -1} direction */
export function nextChange(time, direction) {
  let nearest = direction > 0 ? end : 0;
  for (const row of lanes.flatMap((lane) => lane.rows)) {
    const next = started(row, time);
    for (const id of row.slice(Math.max(0, next - 2), next + 1)) {
      for (const edge of [events.start[id], events.end[id]]) {
        if ((edge - time) * direction > 0 && (nearest - edge) * direction > 0) nearest = edge;
      }
    }
  }
  return nearest;
}

const PALETTE = [
  "#3d7fd9",
  "#3ba272",
  "#e2a62f",
  "#2fb0c0",
  "#d9739f",
  "#8a9a2f",
  "#6f6fd8",
  "#b9794a",
  "#58b7e8",
  "#1f7a6d",
];
/** @type {Record<string, string>} */
const FIXED = {
  wait: "#d5dae1",
  other: "#8b96a5",
  collective: "#b9a6c9",
  send: "#9b3fb5",
  receive: "#9b3fb5",
};
const names = [
  ...new Set(
    subjects
      .filter(
        ({ kind, count }) => count > 0 && ["step", "puppet", "call", "statement"].includes(kind),
      )
      .sort((a, b) => b.own - a.own)
      .map((each) => each.name),
  ),
];
const order = new Map(names.map((each, index) => [each, index]));

/** The colour of each subject. Each step and puppet has its own, and loops are pale. */
export const colours = subjects.map(
  ({ name, kind }) =>
    FIXED[kind] ?? PALETTE[(order.get(name) ?? Number.NaN) % PALETTE.length] ?? "#e4eef3",
);

const LANES = [
  "#33475f",
  "#7fa8c9",
  "#5c7a3a",
  "#b7c98a",
  "#6b4a6e",
  "#c9a3c4",
  "#6e5a36",
  "#d1bd8f",
];

/** @param {number} lane */
export const laneColour = (lane) => LANES[lane % LANES.length];

/** `nanos` with its unit, to `digits` digits. @param {number} nanos */
export function duration(nanos, digits = 3) {
  const [unit, name] = /** @type {const} */ ([
    [1e9, "s"],
    [1e6, "ms"],
    [1e3, "µs"],
  ]).find(([unit]) => nanos >= unit) ?? [1, "ns"];
  return `${Number((nanos / unit).toPrecision(digits))} ${name}`;
}

/** @param {number} nanos */
export const share = (nanos) => `${((100 * nanos) / (end || 1)).toFixed(1)}%`;

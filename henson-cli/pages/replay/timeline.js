// Each thread's events against time. Only what is in view is drawn, and at most one event a pixel.

import { drag, find } from "henson/dom.js";
import {
  colours,
  duration,
  end,
  eventAt,
  events,
  laneColour,
  lanes,
  path,
  search,
  started,
  subjects,
  unfinished,
} from "henson/replay/run.js";

/** The width of the threads' names, and the heights of the axis, of a row and of the gap between lanes. */
const [NAMES, AXIS, ROW, GAP] = [160, 22, 17, 9];
/** The axis and the critical path, which stay in view. */
const HEAD = AXIS + ROW + GAP;
/** Events that are nested deeper than this, as in a recursion, are left out. */
const MAX_DEPTH = 8;
const CRITICAL = "#d92d3a";

const frame = find("lanes", HTMLElement);
const canvas = find("canvas", HTMLCanvasElement);
const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
const showsPath = find("show-path", HTMLInputElement);
const tip = find("tip", HTMLElement);

/** The top of each lane, followed by the bottom of the last. */
const tops = [HEAD];
for (const { rows } of lanes)
  tops.push(tops[tops.length - 1] + Math.max(2, Math.min(MAX_DEPTH, rows.length)) * ROW + GAP);
find("extent", HTMLElement).style.height = `${tops[lanes.length]}px`;
find("playhead", HTMLElement).style.height = `${tops[lanes.length]}px`;

/** The time in view. */
let [from, span] = [0, end || 1];
let playhead = 0;
/** @type {number | null} */
let chosen = null;

const width = () => Math.max(1, frame.clientWidth - NAMES - 8);
const xOf = (/** @type {number} */ time) => NAMES + ((time - from) / span) * width();
const timeOf = (/** @type {number} */ x) => from + ((x - NAMES) / width()) * span;
const laneAt = (/** @type {number} */ y) => search(lanes.length, (lane) => tops[lane + 1] <= y);

/** @param {number} start @param {number} length */
function view(start, length) {
  span = Math.min(end || 1, Math.max(20, length));
  from = Math.max(0, Math.min(start, end - span));
  draw();
}

/** @param {number} factor */
function zoom(factor, about = Math.max(from, Math.min(playhead, from + span))) {
  view(about - (about - from) / factor, span / factor);
}

/** Moves the playhead, and the view if that has to follow. @param {number} time */
export function showTime(time) {
  playhead = time;
  if (time < from || time > from + span) view(time - span / 4, span);
  placePlayhead();
}

/** Dims all other subjects. @param {number | null} subject */
export function highlight(subject) {
  chosen = subject;
  draw();
}

function placePlayhead() {
  const element = find("playhead", HTMLElement);
  element.hidden = playhead < from || playhead > from + span;
  element.style.left = `${xOf(playhead) - 1}px`;
}

/**
 * Calls `paint` for each event of `row` in view, or for one that stands for all in its pixel.
 * @param {number[]} row
 * @param {(id: number, x: number, width: number, isSolid: boolean) => void} paint
 */
function visit(row, paint) {
  const right = NAMES + width();
  for (let x = NAMES; x < right; ) {
    const time = timeOf(x);
    const next = row[search(row.length, (index) => events.end[row[index]] <= time)];
    if (next === undefined || xOf(events.start[next]) >= right) return;
    x = Math.max(x, Math.floor(xOf(events.start[next])));
    const covering = eventAt(row, timeOf(x + 0.5));
    const id = covering ?? next;
    const length = Math.max(1, Math.min(right, Math.round(xOf(events.end[id]))) - x);
    paint(id, x, length, covering !== undefined || length > 1);
    x += length;
  }
}

/** @param {number[]} row @param {number} y */
function drawRow(row, y) {
  visit(row, (id, x, length, isSolid) => {
    const subject = events.subject[id];
    const { name, kind } = subjects[subject];
    context.globalAlpha = (isSolid ? 1 : 0.5) * (chosen === null || chosen === subject ? 1 : 0.15);
    context.fillStyle = colours[subject];
    context.fillRect(x, y, length > 4 ? length - 1 : length, ROW - 1);
    if (length < 16) return;
    const item = Number.isNaN(events.item[id]) ? "" : ` ${events.item[id]}`;
    const text = `${name}${item}${unfinished.has(id) ? " (unfinished)" : ""}`;
    const room = Math.floor((length - 6) / 6.1);
    context.fillStyle = [
      "step",
      "puppet",
      "call",
      "statement",
      "send",
      "receive",
      "other",
    ].includes(kind)
      ? "#fff"
      : "#3d4a5c";
    const fitting = [text, item.trim(), name].find((each) => each && each.length <= room);
    context.fillText(fitting ?? (room > 5 ? `${name.slice(0, room - 1)}…` : ""), x + 3, y + 12);
  });
  context.globalAlpha = 1;
}

function drawAxis() {
  const rough = (span / width()) * 100;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
  for (let tick = Math.ceil(from / step); tick * step <= from + span; tick++) {
    const x = Math.round(xOf(tick * step));
    context.fillStyle = "#c3ccd8";
    context.fillRect(x, 4, 1, AXIS - 4);
    context.fillStyle = "#5d6b7c";
    context.fillText(tick === 0 ? "0" : duration(tick * step, 15), x + 4, 14);
  }
}

function draw() {
  const [top, height] = [frame.scrollTop, frame.clientHeight];
  Object.assign(canvas, {
    width: frame.clientWidth * devicePixelRatio,
    height: height * devicePixelRatio,
  });
  Object.assign(canvas.style, { width: `${frame.clientWidth}px`, height: `${height}px` });
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = `10px ${getComputedStyle(canvas).getPropertyValue("--mono")}`;
  for (
    let index = laneAt(top + HEAD);
    index < lanes.length && tops[index] < top + height;
    index++
  ) {
    const [{ rank, thread, place, busy, rows }, y] = [lanes[index], tops[index] - top];
    context.fillStyle = "#edf0f4";
    context.fillRect(thread === 0 ? 0 : NAMES, y - 2, frame.clientWidth, 1);
    context.fillStyle = laneColour(index);
    context.fillRect(12, y + 3, 4, 2 * ROW - 8);
    context.fillStyle = "#1c2530";
    context.fillText(`rank ${rank} thread ${thread}`, 22, y + 12);
    context.fillStyle = "#5d6b7c";
    context.fillText(
      `${place && `${place.slice(0, 10)} · `}${Math.round((100 * busy) / end)}% busy`,
      22,
      y + 26,
    );
    for (const [depth, row] of rows.slice(0, MAX_DEPTH).entries()) drawRow(row, y + depth * ROW);
  }
  context.fillStyle = CRITICAL;
  if (showsPath.checked)
    visit(path, (id, x, length) =>
      context.fillRect(x, tops[events.lane[id] + 1] - GAP - top + 1, length, 3),
    );
  context.clearRect(0, 0, frame.clientWidth, HEAD - 2);
  context.fillRect(12, AXIS + 3, 4, ROW - 6);
  context.fillText("critical path", 22, AXIS + 12);
  drawRow(path, AXIS);
  drawAxis();
  placePlayhead();
  canvas.ariaDescription = `From ${duration(from)} to ${duration(from + span)}`;
}

/** @param {PointerEvent} event */
function showTip({ offsetX, offsetY, clientX, clientY }) {
  const lane = laneAt(offsetY + frame.scrollTop);
  const depth = Math.floor((offsetY + frame.scrollTop - tops[lane]) / ROW);
  const row = offsetY < HEAD ? path : (lanes[lane]?.rows[depth] ?? []);
  // An event narrower than the pointer is still found.
  const id = row[started(row, timeOf(offsetX + 0.5)) - 1];
  tip.hidden = offsetX < NAMES || offsetY < AXIS || !(events.end[id] >= timeOf(offsetX - 1));
  if (tip.hidden) return;
  const { rank, thread } = lanes[events.lane[id]];
  const length = `${unfinished.has(id) ? "unfinished after " : ""}${duration(events.end[id] - events.start[id])}`;
  const item = Number.isNaN(events.item[id]) ? "" : `item ${events.item[id]}, `;
  tip.textContent = `${subjects[events.subject[id]].label}\n${item}${length} from ${duration(events.start[id], 7)}, rank ${rank} thread ${thread}`;
  Object.assign(tip.style, {
    left: `${Math.min(clientX + 12, innerWidth - tip.offsetWidth - 8)}px`,
    top: `${clientY + 14}px`,
  });
}

/** @param {(time: number) => void} seek What a click does. */
export function startTimeline(seek) {
  canvas.onpointermove = showTip;
  canvas.onpointerleave = () => tip.toggleAttribute("hidden", true);
  canvas.onpointerdown = (start) => {
    const [first, top] = [from, frame.scrollTop];
    const pan = (/** @type {PointerEvent} */ event) => {
      frame.scrollTop = top - (event.clientY - start.clientY);
      view(first - ((event.clientX - start.clientX) / width()) * span, span);
    };
    drag(
      start,
      pan,
      (_, hasMoved) => hasMoved || start.offsetX < NAMES || seek(timeOf(start.offsetX)),
    );
  };
  canvas.onwheel = (event) => {
    // Over the threads' names, the wheel scrolls and does not zoom.
    if (event.offsetX < NAMES) return;
    event.preventDefault();
    if (Math.abs(event.deltaX) > Math.abs(event.deltaY))
      view(from + (event.deltaX / width()) * span, span);
    else zoom(event.deltaY < 0 ? 1.3 : 1 / 1.3, timeOf(event.offsetX));
  };
  find("zoom-in", HTMLElement).onclick = () => zoom(3);
  find("zoom-out", HTMLElement).onclick = () => zoom(1 / 3);
  find("zoom-all", HTMLElement).onclick = () => view(0, end);
  showsPath.onchange = draw;
  frame.onscroll = draw;
  new ResizeObserver(draw).observe(frame);
}

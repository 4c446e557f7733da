// The player. It holds the current time, which the graph and the timeline both show.

import { fill, find, isTyping, make } from "henson/dom.js";
import { duration, end, headline, name, nextChange, notices } from "henson/replay/run.js";
import { showTable } from "henson/replay/table.js";
import { highlight, showTime, startTimeline } from "henson/replay/timeline.js";
import { picture, showMoment } from "henson/replay/unfold.js";

/** At first, the whole run plays in about this many nanoseconds. */
const LENGTH = 12e9;

const speed = find("speed", HTMLSelectElement);
const scrubber = find("scrubber", HTMLInputElement);
const playButton = find("play", HTMLButtonElement);
let time = 0;
/** The handle of the next animation frame while it plays, and otherwise 0. */
let frame = 0;
/** @type {number | null} */
let chosen = null;

/** @param {number} to */
function seek(to) {
  time = Math.max(0, Math.min(end, to));
  scrubber.value = `${time / (end || 1)}`;
  Object.assign(find("clock", HTMLOutputElement), {
    value: duration(time, 6),
    title: `${Math.round(time)} ns`,
  });
  showMoment(time);
  showTime(time);
}

function pause() {
  cancelAnimationFrame(frame);
  frame = 0;
  playButton.textContent = "Play";
}

function toggle() {
  if (frame) return pause();
  if (time >= end) seek(0);
  let last = performance.now();
  const advance = () => {
    const now = performance.now();
    seek(time + (now - last) * 1e6 * Number(speed.value));
    last = now;
    if (time < end) frame = requestAnimationFrame(advance);
    else pause();
  };
  playButton.textContent = "Pause";
  advance();
}

/** @param {number} to */
function stopAt(to) {
  pause();
  seek(to);
}

/** Marks a subject everywhere, or none if it is marked already. @param {number | null} subject */
function choose(subject) {
  chosen = subject === chosen ? null : subject;
  for (const [id, node] of picture.nodes.entries()) node.classList.toggle("chosen", id === chosen);
  highlight(chosen);
  showTable(chosen, choose);
}

/** The controls, each with its button and its key. @type {[string, string, () => void][]} */
const CONTROLS = [
  ["play", " ", toggle],
  ["rewind", "Home", () => stopAt(0)],
  ["back", "ArrowLeft", () => stopAt(nextChange(time, -1))],
  ["forth", "ArrowRight", () => stopAt(nextChange(time, 1))],
];
for (const [id, key, act] of CONTROLS) {
  find(id, HTMLElement).onclick = act;
  addEventListener("keydown", (event) => {
    if (event.key !== key || isTyping(event) || event.altKey) return;
    event.preventDefault();
    act();
  });
}
scrubber.oninput = () => seek(scrubber.valueAsNumber * end);
picture.scroller.onpointerdown = (start) => {
  const node = picture.nodeAt(start);
  if (start.target instanceof SVGElement)
    picture.pan(start, () =>
      choose(picture.nodes[node ?? -1]?.matches(".node, .for, .fan, .pipe, .while") ? node : null),
    );
};

const rounded = (/** @type {number} */ factor) =>
  Number((((end || 1) / LENGTH) * factor).toPrecision(1));
const speeds = [...new Set([1, ...[1e-4, 1e-3, 0.01, 0.1, 0.3, 1, 3, 10].map(rounded)])].sort(
  (a, b) => a - b,
);
const describeSpeed = (/** @type {number} */ factor) =>
  factor === 1
    ? "real time"
    : factor > 1
      ? `${factor}× faster`
      : `${Number((1 / factor).toPrecision(2)).toLocaleString("en")}× slower`;
fill(
  speed,
  speeds.map((factor) =>
    make("option", { value: `${factor}`, selected: factor === rounded(1) }, describeSpeed(factor)),
  ),
);
find("name", HTMLElement).textContent = name;
find("headline", HTMLElement).textContent = headline;
fill(find("notice", HTMLElement), [
  notices.map((notice) => notice[0].toUpperCase() + notice.slice(1)).join("\n"),
]);
startTimeline(seek);
choose(null);
// An address that ends in #50% opens at that point of the run.
seek((Number.parseFloat(location.hash.slice(1)) / 100) * end || 0);

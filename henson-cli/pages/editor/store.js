// The editor's state: the server's latest description of the workflow, the selection, and the queue
// of commands that change them.

import { pageData } from "henson/dom.js";

/**
 * @typedef {(string | number)[]} Path
 * @typedef {string | boolean | Value[] | {[key: string]: Value}} Value
 * @typedef {{change: string, [key: string]: unknown}} Change
 * @typedef {{name: string, type: string, isOut: boolean}} Parameter
 * @typedef {{message: string, advice: string[], line: number, path: Path}} WorkflowError
 *
 * @typedef {object} GraphNode A node of the graph.
 * @property {string} kind
 * @property {string} label
 * @property {number | null} parent
 * @property {string[]} sets The names that it gives a value.
 * @property {Path} path
 * @property {Path | null} body Where a block's statements are.
 *
 * @typedef {object} Workflow
 * @property {Value | null} document Null if the text is no TOML.
 * @property {Record<string, string> | null} defaults The params, as they are written.
 * @property {string | null} svg
 * @property {GraphNode[]} nodes
 * @property {Record<string, Parameter[]>} signatures
 * @property {WorkflowError[]} errors
 * @property {number} errorCount
 * @property {string | null} schedule
 *
 * @typedef {object} State
 * @property {string} file
 * @property {string} text
 * @property {number} revision
 * @property {boolean} isSaved
 * @property {boolean} canUndo
 * @property {boolean} canRedo
 * @property {"disk" | "page" | null} conflict
 * @property {Workflow} workflow
 *
 * @typedef {object} Options
 * @property {string} [undoGroup] Consecutive changes in one group are undone together.
 * @property {Path} [select] What to select afterwards.
 * @property {string} [focus] The field to type in afterwards.
 */

export const store = {
  /** @type {State} */
  state: pageData().state,
  /** A node or a declaration. @type {Path} */
  selected: ["workflow"],
  /** How many entries of its list are selected, from that one on. */
  count: 1,
  /** Why the last command failed. */
  failure: "",
  /** @type {(focus?: string) => void} */
  show: () => {},
};

/** @type {({body: object} & Options)[]} */
const waiting = [];

/** Whether every command has been answered. */
export const isIdle = () => waiting.length === 0;

/** Queues a command. They are sent one at a time. @param {object} body @param {Options} options */
export function send(body, options = {}) {
  // Of the keys typed while an answer is awaited, only the last matters.
  if (waiting.length > 1 && options.undoGroup && waiting.at(-1)?.undoGroup === options.undoGroup)
    waiting.pop();
  if (waiting.push({ body, ...options }) === 1) work();
}

async function work() {
  document.body.ariaBusy = "true";
  while (waiting.length > 0) {
    const { body, undoGroup, select, focus } = waiting[0];
    const request = JSON.stringify({ ...body, undoGroup, revision: store.state.revision });
    try {
      const response = await fetch(location.pathname, { method: "POST", body: request });
      store.failure = response.ok ? "" : await response.text();
      if (response.ok) store.state = await response.json();
    } catch {
      store.failure = "The editor has ended, or cannot be reached.";
    }
    // The commands after a refused one are dropped, since they were meant for the text that it
    // would have made.
    const isDone = !store.failure && !store.state.conflict;
    waiting.splice(0, isDone ? 1 : waiting.length);
    if (select && isDone) Object.assign(store, { selected: select, count: 1 });
    store.show(focus);
  }
  document.body.ariaBusy = "false";
}

/** @param {Change[]} changes @param {Options} [options] */
export function change(changes, options) {
  send({ command: "change", changes }, options);
}

/** @param {Path} path */
export function select(path, count = 1) {
  Object.assign(store, { selected: path, count });
  store.show();
}

/** @param {Path} path @returns {Value | undefined} */
export function valueAt(path) {
  let value = store.state.workflow.document ?? undefined;
  for (const step of path) {
    if (typeof step === "number") value = [value].flat()[step];
    else value = isTable(value) && Object.hasOwn(value, step) ? value[step] : undefined;
  }
  return value;
}

/** @param {Value | undefined} value @returns {value is {[key: string]: Value}} */
export function isTable(value) {
  return typeof value === "object" && !Array.isArray(value);
}

/** @param {Path} path */
export function keysAt(path) {
  const table = valueAt(path);
  return isTable(table) ? Object.keys(table) : [];
}

/** The entries of a list. A lone value counts as a list of one. @param {Path} path */
export function listAt(path) {
  return [valueAt(path) ?? []].flat();
}

/** @param {Path} path @param {Path} start */
export function startsWith(path, start) {
  return start.every((step, index) => step === path[index]);
}

/** @param {Path} first @param {Path} second */
export function isSame(first, second) {
  return first.length === second.length && startsWith(first, second);
}

/** The node at `path`, if there is one. @param {Path} path */
export function nodeAt(path) {
  return store.state.workflow.nodes.find((node) => isSame(node.path, path));
}

/** The list and the index in it that `path` names, if it is a statement's. @param {Path} path */
export function positionOf(path) {
  const index = path.at(-1);
  return typeof index === "number" ? { list: path.slice(0, -1), index } : null;
}

/** The errors at `path` or within it. @param {Path} path */
export function errorsIn(path) {
  return store.state.workflow.errors.filter((error) => startsWith(error.path, path));
}

/** `stem`, followed by a number if it is `taken`. @param {string} stem @param {unknown[]} taken */
export function freshName(stem, taken) {
  let name = stem;
  for (let number = 2; taken.includes(name); number++) name = `${stem}${number}`;
  return name;
}

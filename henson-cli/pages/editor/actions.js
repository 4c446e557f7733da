// What can be done to the selection.

import {
  change,
  freshName,
  keysAt,
  listAt,
  nodeAt,
  positionOf,
  startsWith,
  store,
  valueAt,
} from "henson/editor/store.js";

/** @typedef {import("henson/editor/store.js").Path} Path */

/** The constructs, each with the keys that a new one has. @type {Record<string, object>} */
export const CONSTRUCTS = {
  if: { if: "true" },
  while: { while: "false" },
  for: { for: "i in 0..10" },
  fan: { fan: "i in 0..10" },
  pipe: { pipe: "i in 0..10" },
  parallel: {},
  choice: {},
  sequence: {},
};

/** What a new declaration starts with. @type {Record<string, object>} */
const DECLARATIONS = {
  steps: { sources: [] },
  puppets: { sources: [] },
  flows: { run: [] },
  groups: { run: [] },
};

/** The selection's entries in their list, if it is made of statements. */
export function selection() {
  const place = nodeAt(store.selected) && positionOf(store.selected);
  return place ? { ...place, count: store.count } : null;
}

/** Adds a statement after the selected one, or at the end of the selected block. @param {string} text */
export function add(text) {
  const body = (nodeAt(store.selected) ?? store.state.workflow.nodes[0]).body;
  const place = selection();
  const path =
    body || !place
      ? [...(body ?? []), listAt(body ?? []).length]
      : [...place.list, place.index + place.count];
  change([{ change: "insert", path, value: text }], { select: path, focus: "statement" });
}

/** @param {string} construct */
export function wrap(construct) {
  const { selected: path, count } = store;
  const key = ["parallel", "choice"].includes(construct) ? construct : "run";
  change([{ change: "wrap", path, count, block: CONSTRUCTS[construct], key }], {
    select: path,
    focus: construct,
  });
}

export function unwrap() {
  change([{ change: "unwrap", path: store.selected }], { select: store.selected });
}

export function remove() {
  const { selected: path, count, state } = store;
  if (path.length < 2 || valueAt(path) === undefined) return;
  const parent = state.workflow.nodes[nodeAt(path)?.parent ?? -1];
  change(Array(count).fill({ change: "remove", path }), { select: parent?.path ?? ["workflow"] });
}

/** Moves a statement to `to`, whose indices are those from before the move. @param {Path} path @param {Path} to */
export function move(path, to) {
  const from = positionOf(path);
  if (!from || startsWith(to, path)) return;
  const isAfter = (/** @type {string | number} */ step, /** @type {number} */ depth) =>
    depth === from.list.length && startsWith(to, from.list) && Number(step) > from.index;
  const select = to.map((step, depth) => (isAfter(step, depth) ? Number(step) - 1 : step));
  change([{ change: "move", path, to }], { select });
}

/** @param {string} table */
export function declare(table) {
  const path = [
    table,
    freshName(
      table.slice(0, -1),
      Object.keys(DECLARATIONS).flatMap((other) => keysAt([other])),
    ),
  ];
  change([{ change: "set", path, value: DECLARATIONS[table] }], { select: path, focus: "name" });
}

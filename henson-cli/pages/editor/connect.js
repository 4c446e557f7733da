// Turns an arc that the user draws between two nodes into changes of the workflow.

import { button, fill, find, make } from "henson/dom.js";
import { readCall, writeCall } from "henson/editor/call.js";
import {
  change,
  freshName,
  isTable,
  listAt,
  nodeAt,
  positionOf,
  store,
  valueAt,
} from "henson/editor/store.js";

/**
 * @typedef {import("henson/editor/store.js").GraphNode} GraphNode
 * @typedef {import("henson/editor/store.js").Path} Path
 * @typedef {import("henson/editor/store.js").Change} Change
 * @typedef {{text: string, changes: Change[], select?: Path}} Connection
 */

/** Connects two nodes, and asks how if there are several ways. @param {GraphNode} from @param {GraphNode} to */
export function connect(from, to) {
  const isAcross =
    from.path[0] === "groups" && to.path[0] === "groups" && from.path[1] !== to.path[1];
  const connections = isAcross ? transfers(from, to) : [...orders(from, to), ...passes(from, to)];
  const dialog = find("dialog", HTMLDialogElement);
  const choose = (/** @type {Connection} */ { changes, select }) => {
    dialog.close();
    change(changes, { select });
  };
  if (connections.length === 1) return choose(connections[0]);
  const advice =
    "An arc passes a name that one node sets to a parameter of a step, sends it to another group, or orders two nodes of a parallel block. None of those fits here.";
  fill(dialog, [
    make("h2", {}, "Connect"),
    connections.length === 0 && make("p", {}, advice),
    ...connections.map((each) =>
      make(
        "div",
        { className: "buttons" },
        button(each.text, () => choose(each)),
      ),
    ),
    button("Cancel", () => dialog.close()),
  ]);
  dialog.showModal();
}

/** The ways to pass a name that `from` sets to a parameter of `to`. @param {GraphNode} from @param {GraphNode} to @returns {Connection[]} */
function passes(from, to) {
  const call = readCall(valueAt(to.path));
  if (!call) return [];
  return [...new Set(from.sets)].flatMap((name) =>
    call.parameters.map((parameter, index) => {
      const value = writeCall({ ...call, values: call.values.with(index, name) });
      return {
        text: `Pass ${name} as ${parameter.name}: ${parameter.type}`,
        changes: [{ change: "set", path: to.path, value }],
        select: to.path,
      };
    }),
  );
}

/** Adds an `after`, if the two are in different nodes of one `parallel`. @param {GraphNode} from @param {GraphNode} to @returns {Connection[]} */
function orders(from, to) {
  const depth = from.path.findIndex((step, index) => step !== to.path[index]);
  if (from.path[depth - 1] !== "parallel" || depth >= to.path.length) return [];
  const [first, second] = [from, to].map((node) => node.path.slice(0, depth + 1));
  // Only a table can have an `id` or an `after`.
  const bare = [first, second].filter((path) => !isTable(valueAt(path)));
  const taken = listAt(first.slice(0, -1)).map((node) => isTable(node) && node.id);
  const id =
    valueAt([...first, "id"]) ?? freshName(readCall(valueAt(from.path))?.name ?? "first", taken);
  const changes = [
    ...bare.map((path) => ({ change: "wrap", path, count: 1, block: {}, key: "run" })),
    { change: "set", path: [...first, "id"], value: id },
    {
      change: "set",
      path: [...second, "after"],
      value: [...new Set([...listAt([...second, "after"]), id])],
    },
  ];
  return [{ text: "Run it first", changes, select: second }];
}

/** A `send` after `from`, and a loop that receives in the group of `to`. @param {GraphNode} from @param {GraphNode} to @returns {Connection[]} */
function transfers(from, to) {
  const [sender, receiver, place] = [from.path[1], to.path[1], positionOf(from.path)];
  const names = [...new Set(from.sets)];
  if (!place || from.body || names.length === 0) return [];
  const [receive, path] = [`receive(${sender})`, [...place.list, place.index + 1]];
  const receives = store.state.workflow.nodes.some(
    (node) => node.path[1] === receiver && node.label.includes(receive),
  );
  const loop = receives ? [] : receiving(["groups", receiver], receive);
  const choices = names.length > 1 ? [names.join(", "), ...names] : names;
  return choices.map((sent) => ({
    text: `Send ${sent} to ${receiver}`,
    changes: [{ change: "insert", path, value: `send(${receiver}, ${sent})` }, ...loop],
    select: path,
  }));
}

/** @param {Path} group @param {string} receive @returns {Change[]} */
function receiving(group, receive) {
  if (valueAt([...group, "while"]) === undefined)
    return [{ change: "set", path: [...group, "while"], value: receive }];
  return [
    {
      change: "insert",
      path: [...(nodeAt(group)?.body ?? []), 0],
      value: { while: receive, run: [] },
    },
  ];
}

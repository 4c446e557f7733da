// What can be added: statements, constructs and declarations.

import { button, fill, find, make, pageData } from "henson/dom.js";
import { add, CONSTRUCTS, declare, selection, wrap } from "henson/editor/actions.js";
import { errorsIn, isSame, keysAt, select, store } from "henson/editor/store.js";

const HINT =
  "Drag a node to move it. Drag from the dot under a selected node to connect it. Shift-click selects several.";

/** @type {string[]} */
const usages = pageData().builtins;
// It is made once, so that it stays open while the workflow changes.
const BUILTINS = make(
  "details",
  { id: "builtins" },
  make("summary", {}, "Built-ins"),
  ...usages.toSorted().map((usage) => make("p", {}, usage)),
);

export function showPalette() {
  const construct = (/** @type {string} */ name) =>
    button(name, () => wrap(name), { id: `wrap-${name}`, disabled: !selection() });
  const group = (/** @type {string} */ title, /** @type {HTMLElement[]} */ buttons) =>
    make("section", {}, make("h2", {}, title), make("div", { className: "buttons" }, ...buttons));
  const sections = () => [
    make(
      "section",
      {},
      make("div", { className: "pair" }, entry(["workflow"], "workflow and params")),
    ),
    group("Add", [
      button("statement", () => add("x = 0"), { id: "add-statement" }),
      button("print", () => add('print("done")'), { id: "add-print" }),
    ]),
    group("Wrap in", Object.keys(CONSTRUCTS).map(construct)),
    ...["steps", "puppets", "flows", "groups"].map(declarations),
    BUILTINS,
    make("p", { className: "faint" }, HINT),
  ];
  fill(find("palette", HTMLElement), store.state.workflow.document ? sections() : []);
}

/** @param {import("henson/editor/store.js").Path} path @param {string} text */
function entry(path, text) {
  const element = button(text, () => select(path), { className: "name" });
  element.classList.toggle("chosen", isSame(path, store.selected));
  element.classList.toggle("wrong", errorsIn(path.length > 1 ? path : ["params"]).length > 0);
  return element;
}

/** @param {string} table */
function declarations(table) {
  const row = (/** @type {string} */ name) => {
    const call = button("call", () => add(name), {
      id: `call-${name}`,
      title: `Add a call of ${name}`,
    });
    return make(
      "div",
      { className: "pair" },
      entry([table, name], name),
      table !== "groups" && call,
    );
  };
  const create = button("new", () => declare(table), { id: `new-${table}` });
  return make(
    "section",
    {},
    make("div", { className: "pair" }, make("h2", {}, table), create),
    ...keysAt([table]).map(row),
  );
}

// The panel that edits the keys of whatever is selected.

import { button, find, make } from "henson/dom.js";
import { move, remove, selection, unwrap } from "henson/editor/actions.js";
import { readCall, writeCall } from "henson/editor/call.js";
import { control, field, labelled, nameField, refresh } from "henson/editor/form.js";
import { keysOf } from "henson/editor/schema.js";
import {
  change,
  errorsIn,
  freshName,
  keysAt,
  listAt,
  nodeAt,
  store,
  valueAt,
} from "henson/editor/store.js";

/**
 * @typedef {import("henson/editor/store.js").Path} Path
 * @typedef {import("henson/editor/store.js").GraphNode} GraphNode
 */

/** The keys that a declaration always shows. Its others are under "More". */
const USUAL = ["effect", "sources", "params", "returns", "args", "reads", "writes"];
/** Keys that the graph and the cost matrix edit. */
const ELSEWHERE = ["run", "else", "parallel", "choice", "cost"];

export function showInspector() {
  const { selected: path, state } = store;
  const node = nodeAt(path);
  const sections = () => {
    if (path.length > 2) return node ? statement(node) : [];
    if (path.length === 2) return [declaration(path)];
    return [
      section("Workflow", ...keys(["workflow"], "workflow")),
      params(),
      section("", more("Build keys for all", keys(["build"], "build"))),
    ];
  };
  refresh(find("inspector", HTMLElement), state.workflow.document ? sections() : []);
}

/** @param {string} title @param {import("henson/dom.js").Child[]} children */
function section(title, ...children) {
  return make("section", {}, title && make("h2", {}, title), ...children);
}

/** @param {string} title @param {HTMLElement[]} fields */
function more(title, fields) {
  return make("details", {}, make("summary", {}, title), ...fields);
}

/** A field for each key that the table at `path` has, or may have. @param {Path} path @param {string} kind */
function keys(path, kind) {
  const [known, present] = [keysOf(kind, path.at(-2) === "parallel"), keysAt(path)];
  const all = [...new Set([...known.keys(), ...present])].filter((key) => !ELSEWHERE.includes(key));
  const isRare = (/** @type {string} */ key) =>
    ["steps", "puppets"].includes(kind) && !USUAL.includes(key) && !present.includes(key);
  const one = (/** @type {string} */ key) => keyField([...path, key], known.get(key));
  const rare = all.filter(isRare).map(one);
  return [
    ...all.filter((key) => !isRare(key)).map(one),
    ...(rare.length > 0 ? [more("More", rare)] : []),
  ];
}

/** @param {Path} path @param {import("henson/editor/schema.js").Key} key */
function keyField(path, { form, about } = { form: "literal", about: "" }) {
  const name = `${path.at(-1)}${form === "lines" ? ", one to a line" : ""}`;
  const input = field(path, form, Array.isArray(form) ? "(default)" : about);
  return Object.assign(labelled(name, input), { title: about });
}

/** @param {Path} path */
function declaration(path) {
  if (valueAt(path) === undefined) return null;
  const fields = keys(path, String(path[0]));
  const name = labelled("name", nameField(path, [], true));
  return section(
    String(path[0]).slice(0, -1),
    name,
    ...fields,
    button("Remove", remove, { id: "remove" }),
  );
}

/** @param {GraphNode} node */
function statement({ path, kind, body }) {
  const chosen = selection();
  const shift = (/** @type {string} */ text, /** @type {number} */ by) => {
    const index = (chosen?.index ?? -2) + by;
    const disabled = !chosen || chosen.count > 1 || index < 0 || index > listAt(chosen.list).length;
    return button(text, () => move(path, path.with(-1, index)), { disabled });
  };
  const lacksElse = kind === "if" && valueAt([...path, "else"]) === undefined;
  const addElse = () =>
    change([{ change: "set", path: [...path, "else"], value: [] }], { select: [...path, "else"] });
  const buttons = make(
    "div",
    { className: "buttons" },
    shift("Up", -1),
    shift("Down", 2),
    lacksElse && button("Add else", addElse),
    body && chosen?.count === 1 && button("Unwrap", unwrap),
    button("Remove", remove, { id: "remove" }),
  );
  if (store.count > 1) return [section(`${store.count} statements`, buttons)];
  if (body) return [section(kind, ...keys(path, kind), buttons)];
  const text = control("lines", `${valueAt(path)}`);
  Object.assign(text, {
    name: "statement",
    id: `statement ${JSON.stringify(path)}`,
    ariaLabel: "Statement",
    rows: 3,
  });
  text.classList.toggle("wrong", errorsIn(path).length > 0);
  text.oninput = () => change([{ change: "set", path, value: text.value }], { undoGroup: text.id });
  return [section("Statement", make("label", {}, text), buttons), ...callSections(path)];
}

/** The arguments of the call at `path`, and the effect of what it calls. @param {Path} path */
function callSections(path) {
  const call =
    readCall(valueAt(path)) ??
    (typed?.id === JSON.stringify(path) && typed.input === document.activeElement
      ? typed.call
      : null);
  const name = call?.name ?? `${valueAt(path)}`.replace("*", "").trim();
  const table = ["steps", "puppets", "flows"].find((table) => keysAt([table]).includes(name));
  const argument = (
    /** @type {import("henson/editor/store.js").Parameter} */ parameter,
    /** @type {number} */ index,
  ) => {
    const input = control("text", call?.values[index] ?? "", parameter.name);
    Object.assign(input, {
      name: `argument ${parameter.name}`,
      id: `argument ${index} ${JSON.stringify(path)}`,
    });
    input.oninput = () => {
      const before = typed?.input === input ? typed.call : (readCall(valueAt(path)) ?? call);
      if (!before) return;
      typed = {
        id: JSON.stringify(path),
        input,
        call: { ...before, values: before.values.with(index, input.value.trim()) },
      };
      change([{ change: "set", path, value: writeCall(typed.call) }], { undoGroup: input.id });
    };
    input.onblur = () => {
      typed = null;
    };
    return labelled(`${parameter.isOut ? "out " : ""}${parameter.name}: ${parameter.type}`, input);
  };
  return [
    call?.parameters.length ? section("Arguments", ...call.parameters.map(argument)) : null,
    table &&
      section(
        `${table.slice(0, -1)} ${name}`,
        keyField([table, name, "effect"], keysOf(table).get("effect")),
      ),
  ];
}

/**
 * The call whose argument is being typed. With a bracket still open, it cannot be read from the text.
 * @type {{id: string, input: Element, call: import("henson/editor/call.js").Call} | null}
 */
let typed = null;

function params() {
  const defaults = store.state.workflow.defaults ?? {};
  const row = (/** @type {string} */ name) => {
    const path = ["params", name];
    const value = Object.assign(field(path, "literal"), {
      value: defaults[name],
      ariaLabel: `The default of ${name}`,
    });
    value.oninput = () =>
      change([{ change: "literal", path, text: value.value }], { undoGroup: value.id });
    return make(
      "div",
      { className: "pair" },
      nameField(path),
      value,
      button("×", () => change([{ change: "remove", path }]), { title: `Remove ${name}` }),
    );
  };
  const add = () =>
    change(
      [{ change: "literal", path: ["params", freshName("param", keysAt(["params"]))], text: "0" }],
      { focus: "name" },
    );
  return section(
    "Params",
    ...Object.keys(defaults).map(row),
    button("Add a param", add, { id: "add-param" }),
  );
}

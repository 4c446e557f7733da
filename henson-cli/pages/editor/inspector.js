// The keys of whatever is selected.

import { button, find, make } from "henson/dom.js";
import { move, remove, selection, unwrap } from "henson/editor/actions.js";
import { readCall, writeCall } from "henson/editor/call.js";
import { control, field, labelled, nameField, refresh } from "henson/editor/form.js";
import {
  change,
  errorsIn,
  freshName,
  isTable,
  keysAt,
  listAt,
  nodeAt,
  store,
  valueAt,
} from "henson/editor/store.js";

/**
 * @typedef {import("henson/editor/store.js").Path} Path
 * @typedef {import("henson/editor/store.js").Part} Part
 */

/** How each key is edited, with an example. Any other takes TOML. @type {Record<string, [import("henson/editor/form.js").Form, string]>} */
const KEYS = {
  name: ["text", "the file's name"],
  effect: [["pure", "local", "global"], "(default)"],
  sources: ["lines", "solver.f90\nsrc/*.c"],
  params: ["lines", "n: i32\nout y: [f64; n]"],
  returns: ["lines", "energy: f64"],
  reads: ["lines", "field: [f64]"],
  writes: ["lines", "t: i32"],
  args: ["literal", "$cells"],
  command: ["literal", '["gzip", "$file"]'],
  globals: [["fresh", "keep"], "(default)"],
  abi: [["c", "fortran"], "(default)"],
  if: ["text", "t % 10 == 0"],
  while: ["text", "a condition, or a puppet"],
  for: ["text", "i in 0..n"],
  fan: ["text", "i in 0..n"],
  pipe: ["text", "i in 0..n"],
  commutative: ["lines", "a reduction in any order"],
  id: ["text", ""],
  after: ["lines", "the id of another node"],
};
const BUILD = "include define flags libs pkg_config openmp crates";
const RARE = `trust retry workdir stdout stderr cmake make ${BUILD}`;

/** The keys that are shown, and those under "More". @type {Record<string, string[]>} */
const SHOWN = {
  steps: ["effect sources params returns", `symbol abi command ${RARE}`],
  puppets: ["effect sources args reads writes", `globals stack ok_codes ${RARE}`],
  flows: ["params returns effect", "trust"],
  groups: ["ranks while"],
  workflow: ["name"],
  build: [BUILD],
  if: ["if"],
  while: ["while"],
  for: ["for commutative"],
  fan: ["fan ranks commutative"],
  pipe: ["pipe depth commutative"],
};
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

/** @param {Path} path @param {string} kind @param {string[]} extra */
function keys(path, kind, extra = []) {
  const [usual = [], rare = []] = (SHOWN[kind] ?? []).map((names) => names.split(" "));
  const present = keysAt(path).filter((key) => !ELSEWHERE.includes(key));
  const shown = [...new Set([...usual, ...extra, ...present])];
  const one = (/** @type {string} */ key) => {
    const [form, example] = Object.hasOwn(KEYS, key)
      ? KEYS[key]
      : /** @type {const} */ (["literal", ""]);
    return labelled(
      form === "lines" ? `${key}, one to a line` : key,
      field([...path, key], form, example),
    );
  };
  const rest = rare.filter((key) => !shown.includes(key));
  return [...shown.map(one), ...(rest.length > 0 ? [more("More", rest.map(one))] : [])];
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

/** @param {Part} node */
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
  const isNode = path.at(-2) === "parallel" && isTable(valueAt(path));
  if (body) return [section(kind, ...keys(path, kind, isNode ? ["id", "after"] : []), buttons)];
  const text = control("lines", `${valueAt(path)}`);
  Object.assign(text, {
    name: "statement",
    id: `statement ${JSON.stringify(path)}`,
    ariaLabel: "Statement",
    rows: 3,
  });
  text.classList.toggle("wrong", errorsIn(path).length > 0);
  text.oninput = () => change([{ change: "set", path, value: text.value }], { gesture: text.id });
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
      change([{ change: "set", path, value: writeCall(typed.call) }], { gesture: input.id });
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
        labelled("effect", field([table, name, "effect"], ...KEYS.effect)),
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
      change([{ change: "literal", path, text: value.value }], { gesture: value.id });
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

// Fields that each stand for one value of the document, and change it as they are typed in.

import { fill, make } from "henson/dom.js";
import { change, errorsIn, isIdle, isTable, listAt, valueAt } from "henson/editor/store.js";

/**
 * @typedef {import("henson/editor/store.js").Path} Path
 * @typedef {import("henson/editor/store.js").Value} Value
 * @typedef {HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement} Input
 * @typedef {"text" | "lines" | "literal" | string[]} FieldKind A string, a list of strings, any TOML value, or a choice of these words.
 */

/** @param {string} name @param {HTMLElement} input */
export function labelled(name, input) {
  return make("label", {}, make("span", {}, name), input);
}

/** A field for the value at `path`. Emptying it removes the key. @param {Path} path @param {FieldKind} form */
export function field(path, form, placeholder = "") {
  const value = valueAt(path);
  const input = control(
    form,
    form === "lines" ? listAt(path).map(shown).join("\n") : shown(value),
    placeholder,
  );
  input.name = String(path.at(-1));
  input.id = JSON.stringify(path);
  input.classList.toggle("wrong", errorsIn(path).length > 0);
  input.oninput = () => {
    const text = input.value;
    const lines = text.split("\n").filter((line) => line.trim());
    const set = { change: "set", path, value: form === "lines" ? lines : text };
    const write = form === "literal" ? { change: "literal", path, text } : set;
    change([text.trim() ? write : { change: "remove", path }], { undoGroup: input.id });
  };
  return input;
}

/** @param {FieldKind} form @param {string} value @param {string} placeholder @returns {Input} */
export function control(form, value, placeholder = "") {
  if (Array.isArray(form)) {
    const options = [...new Set(["", ...form, value])].map((word) =>
      make("option", { value: word }, word || placeholder),
    );
    return Object.assign(make("select", {}, ...options), { value });
  }
  const common = { value, placeholder, spellcheck: false };
  if (form !== "lines") return make("input", { ...common, autocomplete: "off" });
  return make("textarea", { ...common, rows: Math.max(2, value.split("\n").length + 1) });
}

/** A field for a key's name. The keys at `others` are renamed with it. @param {Path} path @param {Path[]} others @param {boolean} isSelected */
export function nameField(path, others = [], isSelected = false) {
  const input = control("text", String(path.at(-1)));
  Object.assign(input, { name: "name", id: `name of ${JSON.stringify(path)}`, ariaLabel: "Name" });
  input.onchange = () => {
    const name = input.value.trim();
    const select = isSelected ? path.with(-1, name) : undefined;
    if (name)
      change(
        [path, ...others].map((path) => ({ change: "rename", path, name })),
        { select },
      );
  };
  return input;
}

/** @param {Value | undefined} value @returns {string} */
function shown(value) {
  const inner = (/** @type {Value} */ item) =>
    typeof item === "string" && Number.isNaN(Number(item)) ? JSON.stringify(item) : shown(item);
  if (Array.isArray(value)) return `[${value.map(inner).join(", ")}]`;
  if (!isTable(value)) return `${value ?? ""}`;
  return `{ ${Object.entries(value)
    .map(([key, item]) => `${key} = ${inner(item)}`)
    .join(", ")} }`;
}

/**
 * Gives `panel` new contents. The field that has the focus is kept, with its caret, and while it is
 * being typed in, with its text too.
 * @param {HTMLElement} panel
 * @param {import("henson/dom.js").Child[]} children
 */
export function refresh(panel, children) {
  const fresh = make("div", {}, ...children);
  const active = document.activeElement;
  const isField =
    active instanceof HTMLInputElement ||
    active instanceof HTMLTextAreaElement ||
    active instanceof HTMLSelectElement;
  const replacement =
    isField &&
    panel.contains(active) &&
    active.id &&
    fresh.querySelector(`#${CSS.escape(active.id)}`);
  for (const details of fresh.querySelectorAll("details"))
    details.open ||= panel.querySelector("details")?.open === true;
  if (!replacement) {
    // A renamed declaration has new fields in the same places.
    const named = () => [
      ...panel.querySelectorAll(`[name="${CSS.escape(isField ? active.name : "")}"]`),
    ];
    const index = active ? named().indexOf(active) : -1;
    fill(panel, [fresh]);
    const successor = named()[index];
    if (successor instanceof HTMLElement) successor.focus();
    if (successor instanceof HTMLInputElement) successor.select();
    return;
  }
  active.className = replacement.className;
  if (isIdle() && "rows" in replacement && "rows" in active) active.rows = Number(replacement.rows);
  // Everything around the field is replaced, since moving the field itself would make it lose the
  // focus.
  for (let [old, next] = /** @type {Element[]} */ ([active, replacement]); next !== fresh; ) {
    const [oldParent, nextParent] = [old.parentElement ?? panel, next.parentElement ?? fresh];
    const siblings = [...nextParent.childNodes];
    for (const node of [...oldParent.childNodes]) if (node !== old) node.remove();
    old.before(...siblings.slice(0, siblings.indexOf(next)));
    old.after(...siblings.slice(siblings.indexOf(next) + 1));
    [old, next] = [oldParent, nextParent];
  }
}

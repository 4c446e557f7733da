// Reads and writes a statement that calls a step or a flow, with one argument for each parameter.

import { store } from "henson/editor/store.js";

/**
 * @typedef {object} Call
 * @property {string} targets What comes before the name, such as `e = `.
 * @property {string} name
 * @property {import("henson/editor/store.js").Parameter[]} parameters
 * @property {string[]} values The arguments. One is empty if the variable has the parameter's name.
 */

/** @param {unknown} text @returns {Call | null} */
export function readCall(text) {
  const form = /^\s*([\p{L}\d_\s(),]+=\s*)?([\p{L}\d_-]+)\s*(?:\((.*)\))?\s*$/su;
  const [, targets = "", name = "", inside = ""] =
    (typeof text === "string" && text.match(form)) || [];
  const { signatures } = store.state.workflow;
  const given = split(inside);
  if (!Object.hasOwn(signatures, name) || !given) return null;
  const parameters = signatures[name];
  const passed =
    given.length < parameters.length ? parameters.filter(({ isOut }) => !isOut) : parameters;
  if (given.length > 0 && given.length !== passed.length) return null;
  return {
    targets,
    name,
    parameters,
    values: parameters.map((each) => given[passed.indexOf(each)] ?? ""),
  };
}

/** @param {Call} call */
export function writeCall({ targets, name, parameters, values }) {
  const hasOuts = parameters.some(({ isOut }, index) => isOut && values[index]);
  const passed = parameters.flatMap((each, index) =>
    each.isOut && !hasOuts ? [] : [values[index] || each.name],
  );
  return targets || values.some(Boolean) ? `${targets}${name}(${passed.join(", ")})` : name;
}

/** Splits arguments at commas. Gives null if their brackets do not match. @param {string} text */
function split(text) {
  const parts = [""];
  let depth = 0;
  for (const [token] of text.matchAll(/"(?:[^"\\]|\\.)*"|./gs)) {
    depth += Number("([".includes(token)) - Number(")]".includes(token));
    if (depth < 0) return null;
    if (token === "," && depth === 0) parts.push("");
    else parts[parts.length - 1] += token;
  }
  return depth > 0 ? null : parts.map((part) => part.trim()).filter(Boolean);
}

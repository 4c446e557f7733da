// The keys that each table may have, from the JSON Schema that the parser generates.

import { pageData } from "henson/dom.js";

/**
 * @typedef {{form: import("henson/editor/form.js").FieldKind, about: string}} Key
 *
 * @typedef {object} Schema
 * @property {string} [type]
 * @property {string} [description]
 * @property {string[]} [enum]
 * @property {string[]} [required]
 * @property {Schema[]} [anyOf]
 * @property {Schema} [items]
 * @property {Record<string, Schema>} [properties]
 * @property {Schema} [additionalProperties]
 */

/** @type {{properties: Record<string, Schema>, definitions: Record<string, Schema>}} */
const { properties: tables, definitions } = JSON.parse(pageData().schema);

/**
 * The keys of a kind of declaration or block. A block has more if it is a node of a `parallel`.
 * @param {string} kind
 * @returns {Map<string, Key>}
 */
export function keysOf(kind, isNode = false) {
  const blocks = definitions[isNode ? "node" : "statement"].anyOf ?? [];
  const word = kind === "sequence" ? "run" : kind;
  const block = blocks.findLast(
    (each) => each.required?.includes(word) && (word !== "run" || each.required.length === 1),
  );
  const table = Object.hasOwn(tables, kind)
    ? tables[kind].additionalProperties || tables[kind]
    : block;
  const entries = Object.entries(table?.properties ?? {});
  return new Map(
    entries.map(([name, key]) => [name, { form: formOf(key), about: key.description ?? "" }]),
  );
}

/** @param {Schema} key @returns {Key["form"]} */
function formOf(key) {
  if (key.anyOf?.[0].items?.type === "string") return "lines";
  return key.enum ?? (key.type === "string" ? "text" : "literal");
}

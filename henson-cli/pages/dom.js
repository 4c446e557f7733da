// Makes and finds elements. Text is only ever set as text, so nothing in a workflow becomes markup.

/** @typedef {Node | string | null | undefined | false} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  fill(element, children);
  return element;
}

/** @param {Element} element @param {Child[]} children */
export function fill(element, children) {
  element.replaceChildren(...children.flatMap((child) => (child ? [child] : [])));
}

/** @param {string} tag @param {Record<string, string | number>} attributes */
export function shape(tag, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, `${value}`);
  return element;
}

/** @param {string} text @param {() => void} onclick @param {Partial<HTMLButtonElement>} properties */
export function button(text, onclick, properties = {}) {
  return make("button", { type: "button", onclick, ...properties }, text);
}

/**
 * @template {Element} Type
 * @param {string} id
 * @param {new () => Type} type
 */
export function find(id, type) {
  const element = document.getElementById(id);
  if (element instanceof type) return element;
  throw new Error(`the page has no #${id}`);
}

/** Whether a key goes to a field. @param {Event} event */
export function isTyping(event) {
  return (
    event.target instanceof Element &&
    event.target.matches("textarea, select, input:not([type=range])")
  );
}

/** The data that the `henson` command has embedded in the page. */
export function pageData() {
  return JSON.parse(find("data", HTMLScriptElement).text);
}

/**
 * Follows the pointer from `start` until it is let go. `move` is called only once it has gone a few pixels.
 * @param {PointerEvent} start
 * @param {(event: PointerEvent) => void} move
 * @param {(event: PointerEvent, hasMoved: boolean) => void} end
 */
export function drag(start, move, end = () => {}) {
  const listening = new AbortController();
  let hasMoved = false;
  const follow = (/** @type {PointerEvent} */ event) => {
    hasMoved ||= Math.hypot(event.clientX - start.clientX, event.clientY - start.clientY) > 4;
    if (hasMoved) move(event);
  };
  const release = (/** @type {PointerEvent} */ event) => {
    listening.abort();
    end(event, hasMoved);
  };
  addEventListener("pointermove", follow, listening);
  addEventListener("pointerup", release, listening);
}

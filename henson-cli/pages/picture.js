// Shows a graph's SVG: zooms it, and highlights the arcs of the node under the pointer.

import { button, drag, fill, make } from "henson/dom.js";

/**
 * To fit its frame's height and its width, a graph is automatically shrunk no further than this.
 */
const [MIN_SCALE_FOR_HEIGHT, MIN_SCALE_FOR_WIDTH] = [0.7, 0.45];

export class Picture {
  scroller = make("div", { className: "scroller" });
  /** @type {SVGSVGElement | null} */
  svg = null;
  /** Each node's element, by its number. @type {SVGGElement[]} */
  nodes = [];
  /** The zoom, or null while it fits itself to its frame. @type {number | null} */
  #scale = null;

  /** @param {HTMLElement} frame */
  constructor(frame) {
    const zoom = make(
      "div",
      { className: "zoom" },
      button("−", () => this.#zoom(0.8), { title: "Zoom out" }),
      button("+", () => this.#zoom(1.25), { title: "Zoom in" }),
      button("Fit", () => this.#resize(Math.min(...this.#fits()))),
    );
    frame.append(this.scroller, zoom);
    new ResizeObserver(() => this.#resize(this.#scale)).observe(frame);
    this.scroller.onpointerover = (event) => this.#light(this.nodeAt(event));
    this.scroller.onwheel = (event) => {
      if (!event.ctrlKey) return;
      event.preventDefault();
      this.#zoom(event.deltaY < 0 ? 1.1 : 1 / 1.1);
    };
  }

  /** @param {string | null} text @param {string} instead What to say if there is no picture. */
  show(text, instead) {
    const root = text && new DOMParser().parseFromString(text, "image/svg+xml").documentElement;
    const { scrollLeft, scrollTop } = this.scroller;
    this.svg = root instanceof SVGSVGElement ? root : null;
    fill(this.scroller, [this.svg ?? make("p", { className: "faint absent" }, instead)]);
    this.nodes = [];
    for (const node of this.scroller.querySelectorAll("g")) {
      if (node.dataset.node) this.nodes[Number(node.dataset.node)] = node;
    }
    this.#resize(this.#scale);
    this.scroller.scrollTo(scrollLeft, scrollTop);
  }

  /** The innermost node under the pointer. @param {MouseEvent} event */
  nodeAt(event) {
    const node = document.elementFromPoint(event.clientX, event.clientY)?.closest("[data-node]");
    return node instanceof SVGGElement ? Number(node.dataset.node) : null;
  }

  /** The pointer, in the picture's units. @param {MouseEvent} event */
  point(event) {
    const toPicture = this.svg?.getScreenCTM()?.inverse();
    return new DOMPoint(event.clientX, event.clientY).matrixTransform(toPicture);
  }

  /** @param {PointerEvent} start @param {() => void} click What to do if the pointer stays. */
  pan(start, click) {
    drag(
      start,
      (event) => this.scroller.scrollBy(-event.movementX, -event.movementY),
      (_, hasMoved) => hasMoved || click(),
    );
  }

  /** @param {number} factor */
  #zoom(factor) {
    const scale = this.svg ? this.svg.width.baseVal.value / this.svg.viewBox.baseVal.width : 1;
    this.#resize(Math.min(4, Math.max(0.05, scale * factor)));
  }

  /** The scales at which it fills its frame's width and height, unless that is too large. */
  #fits() {
    const { width, height } = this.svg?.viewBox.baseVal ?? new DOMRect();
    const { offsetWidth, offsetHeight } = this.scroller;
    return [(offsetWidth - 18) / width, (offsetHeight - 2) / height].map((fit) =>
      Math.min(1.15, fit),
    );
  }

  /** @param {number | null} scale */
  #resize(scale) {
    this.#scale = scale;
    if (!this.svg) return;
    const { width, height } = this.svg.viewBox.baseVal;
    const [across, down] = this.#fits();
    const factor =
      scale ??
      Math.min(Math.max(across, MIN_SCALE_FOR_WIDTH), Math.max(down, MIN_SCALE_FOR_HEIGHT));
    this.svg.setAttribute("width", `${width * factor}`);
    this.svg.setAttribute("height", `${height * factor}`);
  }

  /** @param {number | null} node */
  #light(node) {
    for (const arc of this.scroller.querySelectorAll(".lit")) arc.classList.remove("lit");
    for (const arc of this.scroller.querySelectorAll(
      `[data-from="${node}"], [data-to="${node}"]`,
    )) {
      arc.classList.add("lit");
    }
  }
}

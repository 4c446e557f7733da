// The graph: selecting, moving and connecting with the pointer.

import { drag, find, shape } from "henson/dom.js";
import { move, selection } from "henson/editor/actions.js";
import { connect } from "henson/editor/connect.js";
import {
  isSame,
  listAt,
  nodeAt,
  positionOf,
  select,
  startsWith,
  store,
} from "henson/editor/store.js";
import { Picture } from "henson/picture.js";

/** @typedef {import("henson/editor/store.js").Path} Path */

const picture = new Picture(find("graph", HTMLElement));
const marker = shape("line", { class: "marker" });
/** @type {string | null | undefined} */
let shown;

picture.scroller.onpointerdown = (start) => {
  if (start.button !== 0 || !(start.target instanceof SVGElement)) return;
  const node = store.state.workflow.nodes[picture.nodeAt(start) ?? -1];
  const click = () =>
    start.shiftKey && node ? extend(node.path) : select(node?.path ?? ["workflow"]);
  if (start.target.matches(".handle")) dragArc(start);
  else if (node && positionOf(node.path)) dragNode(start, node.path, click);
  else picture.pan(start, click);
};

/** The innermost node that holds `path`, or -1. @param {Path} path */
export function nodeAround(path) {
  return store.state.workflow.nodes.findLastIndex((node) => startsWith(path, node.path));
}

export function showGraph() {
  const { svg, nodes, errors, document: values } = store.state.workflow;
  const reason = values ? "This workflow is too large to draw." : "The text is not valid TOML.";
  if (svg !== shown) picture.show(svg, `${reason} It can be changed under Text.`);
  shown = svg;
  if (!picture.svg) return;
  for (const old of picture.svg.querySelectorAll(".badge, .handle")) old.remove();
  const wrong = new Set(errors.map((error) => nodeAround(error.path)));
  const chosen = selection();
  nodes.forEach(({ path }, id) => {
    const place = positionOf(path);
    const offset =
      chosen && place && isSame(place.list, chosen.list) ? place.index - chosen.index : -1;
    picture.nodes[id].classList.toggle(
      "chosen",
      isSame(path, store.selected) || (offset >= 0 && offset < store.count),
    );
    picture.nodes[id].classList.toggle("wrong", wrong.has(id));
    if (wrong.has(id)) picture.nodes[id].append(badge(outline(id)));
    if (offset === 0 && store.count === 1) {
      const { x, y, width, height } = outline(id);
      picture.svg?.append(
        shape("circle", { class: "handle", cx: x + width / 2, cy: y + height, r: 6 }),
      );
    }
  });
}

/** @param {number} id */
function outline(id) {
  const element = picture.nodes[id].querySelector(".shape");
  return element instanceof SVGGraphicsElement ? element.getBBox() : new DOMRect();
}

/** @param {DOMRect} box */
function badge({ x, y, width }) {
  const [group, mark] = [
    shape("g", { class: "badge" }),
    shape("text", { x: x + width - 3, y: y + 6 }),
  ];
  mark.textContent = "!";
  group.append(shape("circle", { cx: x + width - 3, cy: y + 2, r: 8 }), mark);
  return group;
}

/** Selects from the selection to `path`, if they are in one list. @param {Path} path */
function extend(path) {
  const [chosen, place] = [selection(), positionOf(path)];
  if (!chosen || !place || !isSame(chosen.list, place.list)) return select(path);
  const first = Math.min(chosen.index, place.index);
  select([...place.list, first], Math.max(chosen.index + chosen.count, place.index + 1) - first);
}

/** @param {Record<string, number>} ends */
function mark(ends) {
  for (const [name, value] of Object.entries(ends)) marker.setAttribute(name, `${value}`);
  picture.svg?.append(marker);
}

/** @param {PointerEvent} start */
function dragArc(start) {
  const { x: x1, y: y1 } = picture.point(start);
  drag(
    start,
    (event) => mark({ x1, y1, x2: picture.point(event).x, y2: picture.point(event).y }),
    (event) => {
      marker.remove();
      const [from, to] = [
        nodeAt(store.selected),
        store.state.workflow.nodes[picture.nodeAt(event) ?? -1],
      ];
      if (from && to && from !== to) connect(from, to);
    },
  );
}

/** @param {PointerEvent} start @param {Path} path @param {() => void} click */
function dragNode(start, path, click) {
  drag(
    start,
    (event) => {
      const line = dropAt(event)?.line;
      if (line) mark(line);
      else marker.remove();
    },
    (event, hasMoved) => {
      marker.remove();
      const to = dropAt(event)?.path;
      if (!hasMoved) click();
      else if (to) move(path, to);
    },
  );
}

/** Where a node would go: beside the statement under the pointer, or between two of a block. @param {PointerEvent} event */
function dropAt(event) {
  const { nodes } = store.state.workflow;
  const under = picture.nodeAt(event);
  const block = under !== null && !nodes[under].body ? nodes[under].parent : under;
  const body = nodes[block ?? -1]?.body;
  if (block === null || !body) return null;
  const boxes = nodes.flatMap((node, id) =>
    node.parent === block && positionOf(node.path) ? [outline(id)] : [],
  );
  const { y: pointer } = picture.point(event);
  const next = boxes.findIndex((box) => box.y + box.height / 2 > pointer);
  const { x, width, y: top, height } = outline(block);
  const y = next < 0 ? top + height - 6 : boxes[next].y - 6;
  return {
    path: [...body, next < 0 ? listAt(body).length : next],
    line: { x1: x + 10, x2: x + width - 10, y1: y, y2: y },
  };
}

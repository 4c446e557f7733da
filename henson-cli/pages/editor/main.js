// The editor's frame: tabs, saving, undo, errors and the schedule.

import { button, fill, find, isTyping, make } from "henson/dom.js";
import { remove } from "henson/editor/actions.js";
import { nodeAround, showGraph } from "henson/editor/canvas.js";
import { showCosts } from "henson/editor/costs.js";
import { showInspector } from "henson/editor/inspector.js";
import { showPalette } from "henson/editor/palette.js";
import { isIdle, select, send, store } from "henson/editor/store.js";

const TABS = { graph: "Graph", costs: "Cost matrix", text: "Text" };
const text = find("text", HTMLTextAreaElement);
let tab = store.state.workflow.svg ? "graph" : "text";
let isPressed = false;

store.show = (focus) => {
  const { file, isSaved, canUndo, canRedo } = store.state;
  find("file", HTMLElement).textContent = file;
  find("status", HTMLElement).textContent = isSaved ? "Saved" : "Not saved";
  find("undo", HTMLButtonElement).disabled = !canUndo;
  find("redo", HTMLButtonElement).disabled = !canRedo;
  if (isIdle() && text.value !== store.state.text) text.value = store.state.text;
  // A button that is replaced while it is held down would lose its click.
  if (isPressed) return;
  showTabs();
  showNotice();
  showReport();
  showPalette();
  showInspector();
  if (tab === "graph") showGraph();
  if (tab === "costs") showCosts();
  const field = [
    ...document.querySelectorAll(`#${tab === "costs" ? tab : "inspector"} [name="${focus}"]`),
  ].at(-1);
  if (field instanceof HTMLInputElement || field instanceof HTMLTextAreaElement) {
    field.focus();
    field.select();
  }
};

/** @param {string} name */
function open(name) {
  tab = name;
  store.show();
}

function showTabs() {
  const tabs = Object.entries(TABS).map(([name, title]) => {
    find(name, HTMLElement).hidden = name !== tab;
    return button(title, () => open(name), {
      id: `tab-${name}`,
      className: name === tab ? "chosen" : "",
    });
  });
  fill(find("tabs", HTMLElement), tabs);
}

function showNotice() {
  const { conflict, file } = store.state;
  const href = () => URL.createObjectURL(new Blob([text.value]));
  const download = () => make("a", { href: href(), download: file.split("/").at(-1) }).click();
  const notice = store.failure
    ? [store.failure, !store.state.isSaved && button("Download this version", download)]
    : conflict === "disk"
      ? [
          `${file} has changed on disk, so nothing was saved. Once it is loaded, Undo brings your version back.`,
          button("Load it", () => command("load"), { id: "load" }),
          button("Download this version", download),
        ]
      : [conflict && "Another page had changed the workflow. This is what it holds now."];
  fill(find("notice", HTMLElement), notice);
}

function showReport() {
  const { errors, errorCount, schedule } = store.state.workflow;
  const problem = (/** @type {import("henson/editor/store.js").WorkflowError} */ error) => {
    const element = button(`Line ${error.line}: ${error.message}`, () => visit(error), {
      className: "problem",
    });
    element.append(...error.advice.map((line) => make("span", { className: "faint" }, line)));
    return element;
  };
  fill(
    find("report", HTMLElement),
    schedule === null
      ? [
          make("h2", {}, `${errorCount} ${errorCount === 1 ? "error" : "errors"}`),
          ...errors.map(problem),
        ]
      : [make("h2", {}, "No errors. The schedule"), make("pre", { id: "schedule" }, schedule)],
  );
}

/** Goes to where an error can be put right. @param {import("henson/editor/store.js").WorkflowError} error */
function visit({ path, line }) {
  const node = store.state.workflow.nodes[nodeAround(path)];
  if (path[0] === "machines" || path[2] === "cost") return open("costs");
  if (tab !== "text" && path.length > 1) {
    tab = "graph";
    return select(
      node?.path ??
        (["params", "build"].includes(String(path[0])) ? ["workflow"] : path.slice(0, 2)),
    );
  }
  open("text");
  const lines = text.value.split("\n");
  const start = lines.slice(0, line - 1).reduce((length, each) => length + each.length + 1, 0);
  text.setSelectionRange(start, start + (lines[line - 1]?.length ?? 0));
  text.focus();
}

/** Sends a command. The field loses the focus first, which sends a name that is being typed, and lets undo change its text. @param {string} name */
function command(name) {
  if (document.activeElement instanceof HTMLElement && document.activeElement !== text)
    document.activeElement.blur();
  send({ command: name });
}

for (const name of ["undo", "redo", "save"]) find(name, HTMLElement).onclick = () => command(name);
text.oninput = () => send({ command: "write", text: text.value }, { undoGroup: "text" });
addEventListener("keydown", (event) => {
  const name = { s: "save", y: "redo", z: event.shiftKey ? "redo" : "undo" }[
    event.key.toLowerCase()
  ];
  if (name && (event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    command(name);
  } else if (event.key === "Delete" && tab === "graph" && !isTyping(event)) remove();
});
addEventListener("pointerdown", (event) => {
  isPressed = event.target instanceof HTMLButtonElement;
});
addEventListener("pointerup", () => {
  if (isPressed) setTimeout(store.show);
  isPressed = false;
});
addEventListener("focus", () => store.state.conflict || send({ command: "check" }));
addEventListener("beforeunload", (event) => store.state.isSaved || event.preventDefault());
store.show();

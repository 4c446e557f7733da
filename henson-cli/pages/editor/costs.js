// The cost matrix: a row for each machine, and a column for each step and puppet.

import { button, find, make } from "henson/dom.js";
import { field, nameField, refresh } from "henson/editor/form.js";
import { change, freshName, keysAt, store } from "henson/editor/store.js";

const ABOUT =
  "What one call takes on each kind of host, in milliseconds, or never where it may not run. " +
  "Hosts are a pattern, such as gpu*. To measure costs: henson trace TRACE --costs";

export function showCosts() {
  const columns = ["steps", "puppets"].flatMap((table) =>
    keysAt([table]).map((name) => [table, name, "cost"]),
  );
  const row = (/** @type {string} */ machine) => {
    const path = ["machines", machine];
    const costs = columns
      .filter((column) => keysAt(column).includes(machine))
      .map((column) => [...column, machine]);
    const remove = () => change([path, ...costs].map((path) => ({ change: "remove", path })));
    const cells = [
      nameField(path, costs),
      field([...path, "hosts"], "literal", "node*"),
      ...columns.map((column) => field([...column, machine], "literal", "ms")),
      button("×", remove, { title: `Remove ${machine}` }),
    ];
    return make("tr", {}, ...cells.map((cell) => make("td", {}, cell)));
  };
  const add = () => {
    const path = ["machines", freshName("machine", keysAt(["machines"]))];
    change([{ change: "set", path, value: { hosts: "*" } }], { focus: "name" });
  };
  const chooser = make("input", { type: "file", id: "measured", accept: ".toml", hidden: true });
  chooser.onchange = async () =>
    change([{ change: "merge", text: (await chooser.files?.[0].text()) ?? "" }]);
  const titles = ["machine", "hosts", ...columns.map((column) => column[1])].map((title) =>
    make("th", {}, title),
  );
  const contents = [
    make("h2", {}, "Cost matrix"),
    make("p", { className: "faint" }, ABOUT),
    make(
      "table",
      {},
      make("thead", {}, make("tr", {}, ...titles)),
      make("tbody", {}, ...keysAt(["machines"]).map(row)),
    ),
    make(
      "p",
      { className: "buttons" },
      button("Add a machine", add, { id: "add-machine" }),
      button("Load measured costs…", () => chooser.click()),
      chooser,
    ),
  ];
  refresh(find("costs", HTMLElement), store.state.workflow.document ? contents : []);
}

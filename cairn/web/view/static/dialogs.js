// What appears over the page: a question, the list of keys, a passing message.
import { fill, h, hint, prose } from "./dom.js";

function modal(...children) {
  const dialog = document.body.appendChild(h("dialog", h("form", { method: "dialog" }, children)));
  dialog.showModal();
  dialog.addEventListener("close", () => dialog.remove());
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue)));
}

export async function confirmed(verb, consequence) {
  const buttons = [
    h("button.plain", "Cancel", h("kbd", "esc")),
    h("button.primary", { value: "yes", autofocus: "" }, verb, h("kbd", "↵")),
  ];
  return (await modal(h("h2", `${verb}?`), h("p", consequence), h("div.actions", buttons))) === "yes";
}

const KEYS = {
  Everywhere: [
    ["1–6", "Views"],
    ["/", "Search"],
    ["j k", "Next, previous"],
    ["↵", "Read the memory"],
    ["esc", "Back"],
    ["r", "Refresh"],
    ["t", "Light or dark"],
  ],
  Memories: [
    ["f", "Filters"],
    ["v", "Still true"],
    ["e", "Archive or restore"],
    ["w", "Keep this rival"],
    ["a x", "Accept, reject"],
    ["y", "Copy the id"],
  ],
  Galaxy: [
    ["d", "2D or 3D"],
    ["c", "Next colouring"],
    ["← →", "Move or turn"],
    ["+ -", "Zoom"],
    ["0", "Reset"],
  ],
};

export function showKeys() {
  const groups = Object.entries(KEYS).map(([title, keys]) =>
    h(
      "div",
      h("h3", title),
      keys.map((key) => hint(...key)),
    ),
  );
  modal(h("h2", "Keyboard"), h("div.keys", groups), h("div.actions", h("button.plain", "Close", h("kbd", "esc"))));
}

let timer;
export function toast(lines, tone = "") {
  const element = fill(
    document.querySelector("#toast"),
    lines.filter(Boolean).map((line) => h("p", prose(line))),
  );
  element.dataset.tone = tone;
  clearTimeout(timer);
  timer = setTimeout(() => fill(element), 2500 * lines.length + (tone ? 5000 : 0));
}

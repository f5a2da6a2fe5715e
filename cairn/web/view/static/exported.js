// The exported file: the galaxy over data that is in the page, with no server to ask.
import { fill, h } from "./dom.js";
import { galaxyView } from "./galaxy.js";
import { listen, toggleTheme } from "./keys.js";
import { body, heading } from "./memory.js";

const pane = document.querySelector("#pane");
const view = galaxyView({
  load: async () => JSON.parse(document.querySelector("#galaxy").textContent),
  search: async () => [],
  open(star) {
    pane.classList.toggle("open", Boolean(star));
    fill(
      pane,
      star && [
        h("button.plain.close", { onclick: view.leave }, "Close", h("kbd", "esc")),
        h("article", heading(star), body(star.text)),
      ],
    );
  },
});

fill(document.querySelector("main"), view.element);
listen(() => ({ ...view.keys, Escape: view.leave, t: toggleTheme }));
view.refresh();

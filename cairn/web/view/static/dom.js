// Every element is made here, from nodes and text. No string is ever parsed as markup.

/** `h("p.quiet", {title: "…"}, child, …)`. The attributes are optional, and empty children are left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value);
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

export const number = (count) => count.toLocaleString("en");
export const plural = (count, one, many = `${one}s`) => `${number(count)} ${count === 1 ? one : many}`;
export const badge = (text, tone = text) => h("span.badge", { "data-tone": tone }, text);
export const hint = (keys, label) =>
  h(
    "span",
    keys.split(" ").map((key) => h("kbd", key)),
    label,
  );
export const blank = (title, text) => h("div.blank", h("strong", title), h("p", prose(text ?? "")));
export const failure = (error) =>
  h("div.blank.failure", { role: "alert" }, h("strong", error.message), h("p", prose(error.hint ?? "")));
export const notices = (lines) => lines.map((line) => h("p.notice", prose(line)));

/** Text as it was written, with what is in backticks set as code. */
export function prose(text) {
  if (text.length > 100_000) return text; // It could make more elements than a page can bear.
  return text.split(/(^```[^]*?^```\n?|`[^`\n]+`)/m).map((part, position) => {
    if (position % 2 === 0) return part;
    return part.startsWith("```") ? h("pre", part.replace(/^.*\n|\n?```\n?$/g, "")) : h("code", part.slice(1, -1));
  });
}

export function age(moment) {
  if (!moment) return null;
  const minutes = (Date.now() - new Date(moment)) / 60_000;
  const [size, unit] =
    [
      [525_600, "y"],
      [43_200, "mo"],
      [1440, "d"],
      [60, "h"],
      [1, "m"],
    ].find(([it]) => minutes >= it) ?? [];
  return h(
    "time",
    { datetime: moment, title: new Date(moment).toLocaleString() },
    size ? `${Math.floor(minutes / size)}${unit} ago` : "just now",
  );
}

/** `action`, never run twice at once: calls that come meanwhile make it run once more. */
export function coalesced(action) {
  let running = null;
  let again = false;
  return () => {
    again = true;
    return (running ??= (async () => {
      while (again) {
        again = false;
        await action();
      }
    })().finally(() => (running = null)));
  };
}

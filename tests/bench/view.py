"""How quickly the web view answers, timed inside headless Chromium: python -m tests.bench.view 10000

Without a size it reads the store of the current folder.
"""

import statistics
import sys

from cairn import Store
from tests.bench import corpus
from tests.bench.rig import run, scratch
from tests.web.viewing import chromium, viewing

# From an action to the frame after the page has changed the way that `selector` describes.
UNTIL = """([action, text, selector]) => new Promise((resolve) => {
    const start = performance.now();
    new MutationObserver((_, observer) => {
        if (!document.querySelector(selector)) return;
        observer.disconnect();
        requestAnimationFrame(() => resolve(performance.now() - start));
    }).observe(document.body, { subtree: true, childList: true, attributes: true });
    const box = document.querySelector("[type=search]");
    if (action === "type") (box.value = text), box.dispatchEvent(new Event("input"));
    else document.body.dispatchEvent(new KeyboardEvent("keydown", { key: text, bubbles: true }));
})"""
LOADED = """async () => {
    while (!document.querySelector(".row")) await new Promise(requestAnimationFrame);
    return performance.now();
}"""
TURNING = """async () => {
    const start = await new Promise(requestAnimationFrame);
    for (let frame = 0; frame < 120; frame++) {
        document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowLeft", bubbles: true }));
        await new Promise(requestAnimationFrame);
    }
    return (performance.now() - start) / 120;
}"""


def measure(store):
    queries = [" ".join(memory.body.split()[3:9]) for memory in store.list(limit=21)]
    with viewing(store) as view, chromium() as browser:
        page = browser.new_page(viewport={"width": 1360, "height": 800})

        def until(*arguments):
            return page.evaluate(UNTIL, arguments)

        def load():
            page.reload(wait_until="commit")
            shown = page.evaluate(LOADED)
            page.wait_for_load_state("networkidle")
            return shown

        page.goto(view.url, wait_until="networkidle")
        yield "load the page", [load() for _ in range(5)]
        yield "open the next memory", [until("key", "j", "#pane:not([inert])") for _ in range(20)]
        yield "search", [until("type", query, ".rows[aria-busy=false]") for query in queries]
        yield "first galaxy", [until("key", "2", ".legend button")]
        yield "search in the galaxy", [until("type", query, ".matches small") for query in queries]
        until("type", "", ".matches:empty")
        page.keyboard.press("d")
        yield "a frame, turning in 3D", [page.evaluate(TURNING)]


def report(store):
    for name, times in measure(store):
        print(f"{name:24} median {statistics.median(times):7.1f} ms   worst {max(times):7.1f} ms")


def main(count=None):
    if count is None:
        return report(Store())
    with scratch():
        run("git", "init", "-q")
        store = Store()
        store.init()
        store.save_batch({"body": note} for note in corpus.notes(int(count)))
        store.reindex()
        return report(store)


if __name__ == "__main__":
    main(*sys.argv[1:])

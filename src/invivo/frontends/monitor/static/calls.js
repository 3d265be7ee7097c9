// Traced calls as a tree, and where their time went.
import { showEvent } from "./details.js";
import { $, amount, duration, empty, h } from "./dom.js";
import { List } from "./list.js";
import { store, update } from "./store.js";

const MAX_FUNCTIONS = 8;
const DEEPEST_INDENT = 24;
const REBUILD_MS = 300;

let forest = null;
let built = { at: 0, isDirty: false, timer: 0 };

const list = new List($("#tree"), {
  role: "tree",
  row,
  onSelect: (node) => showEvent(node.event.n, list),
  onKey: (key, node) => node && ["ArrowLeft", "ArrowRight"].includes(key) && fold(node, key === "ArrowLeft"),
});

export function draw() {
  const key = `${store.generation} ${store.target}`;
  if (forest?.key !== key) {
    forest = { key, seen: 0, roots: new Set(), waiting: new Map(), functions: new Map() };
    built = { at: 0, isDirty: true };
  }
  for (const event of store.events.slice(forest.seen)) {
    if (event.call && (!store.target || event.target === store.target)) add(event);
  }
  forest.seen = store.events.length;
  // A busy trace is drawn a few times a second, not for each frame.
  const wait = built.at + REBUILD_MS - performance.now();
  if (built.isDirty && built.at && wait > 0) {
    clearTimeout(built.timer);
    built.timer = setTimeout(update, wait);
  } else if (built.isDirty) {
    built = { at: performance.now(), isDirty: false };
    drawDurations();
    list.show(flatten(), empty("No calls yet", "When the agent uses `trace`, each call appears here with its arguments, result and time."));
  }
}

/** A call is logged when it ends, so its children are there before it. */
function add(event) {
  const { id, parent, seconds, outcome } = event.call;
  const children = forest.waiting.get(`${event.target} ${id}`) ?? [];
  forest.waiting.delete(`${event.target} ${id}`);
  const node = { event, children: children.sort(byStart) };
  for (const child of children) forest.roots.delete(child);
  forest.roots.add(node);
  if (parent !== null) {
    const key = `${event.target} ${parent}`;
    (forest.waiting.get(key) ?? forest.waiting.set(key, []).get(key)).push(node);
  }
  const name = event.call.function;
  const sums = forest.functions.get(name) ?? { name, calls: 0, timed: 0, threw: 0, total: 0, longest: 0 };
  sums.calls += 1;
  sums.timed += seconds !== null;
  sums.threw += outcome === "exception";
  sums.total += seconds;
  sums.longest = Math.max(sums.longest, seconds);
  forest.functions.set(name, sums);
  built.isDirty = true;
}

const byStart = (a, b) => a.event.call.started - b.event.call.started;

function flatten() {
  const flat = [];
  const pending = [...forest.roots].sort(byStart).reverse();
  for (const root of pending) Object.assign(root, { depth: 0, root });
  for (let node; (node = pending.pop()); ) {
    flat.push(node);
    for (const child of node.isFolded ? [] : node.children.toReversed()) {
      pending.push(Object.assign(child, { depth: node.depth + 1, root: node.root }));
    }
  }
  return flat;
}

function fold(node, isFolded) {
  node.isFolded = isFolded;
  built = { at: 0, isDirty: true };
  update();
  return true;
}

/** Its bar is its share of the outermost call. */
function row(node) {
  const { call, text } = node.event;
  const whole = node.root.event.call;
  const share = (seconds) => `${Math.min(Math.max(seconds / (whole.seconds || 1), 0), 1) * 100}%`;
  const bar = { left: share(call.started - whole.started), width: share(call.seconds) };
  const indent = { marginLeft: `${Math.min(node.depth, DEEPEST_INDENT) * 16}px` };
  const sign = node.children.length ? (node.isFolded ? "▸" : "▾") : "";
  return h(
    `div.row.${{ exception: "threw", incomplete: "incomplete" }[call.outcome] ?? ""}`,
    { "aria-level": node.depth + 1, ...(sign && { "aria-expanded": !node.isFolded }) },
    h("span.fold", { style: indent, "aria-hidden": true, onpointerdown: () => fold(node, !node.isFolded) }, sign),
    h("span.said", text),
    h("span.took", call.seconds === null ? "no end" : duration(call.seconds)),
    h("span.track", call.seconds !== null && h("span.bar", { style: bar })),
  );
}

function drawDurations() {
  const all = [...forest.functions.values()].sort((a, b) => b.total - a.total);
  const line = (selector, name, [calls, mean, longest, total], bar) =>
    h(selector, h("span.said", name), h("span.took", calls), h("span.took.extra", mean), h("span.took.extra", longest), h("span.took", total), h("span.track", bar));
  const rows = all.slice(0, MAX_FUNCTIONS).map(({ name, calls, timed, threw, total, longest }) => {
    const times = [total / timed, longest, total].map((each) => (timed ? duration(each) : ""));
    const bar = h("span.bar", { style: { width: `${(100 * total) / (all[0].total || 1)}%` } });
    return line("div.row", [name, threw > 0 && [" ", h("span.badge.bad", `${amount(threw)} threw`)]].flat(), [amount(calls), ...times], bar);
  });
  const title = all.length > rows.length ? `The ${rows.length} slowest of ${all.length} functions` : "Function";
  $("#durations").replaceChildren(...(rows.length ? [line("div.row.heading", title, ["calls", "mean", "longest", "total"]), ...rows] : []));
}

// What the page knows. Views draw from it, at most once a frame.

const MAX_EVENTS = 200_000;
const MAX_TOOL_CALLS = 1000;
const MAX_POINTS = 2000;

export const store = {
  state: { targets: [], reports: [], changes: [], tools: [] },
  isLive: false,
  view: "timeline",
  target: null,
  report: null,
  events: [],
  // It changes when old events are dropped, so that what was derived from them is made anew.
  generation: 0,
  lost: 0,
  counts: new Map(),
  logged: new Set(),
  notes: [],
  toolCalls: new Map(),
  forgottenToolCalls: 0,
  series: new Map(),
};

let draw = () => {};
let isDue = false;

export function onChange(listener) {
  draw = listener;
}

export function update(changes = {}) {
  Object.assign(store, changes);
  if (isDue) return;
  isDue = true;
  requestAnimationFrame(() => {
    isDue = false;
    draw();
  });
}

export const nameOf = (address) => store.state.targets.find((x) => x.address === address)?.name || address;
export const isServed = (tool) => store.isLive && store.state.tools.includes(tool);

/** The chosen target, or else the one that most needs a look. */
export function currentTarget() {
  const targets = store.state.targets.filter((each) => each.kind !== "page");
  if (store.target) return targets.find((each) => each.address === store.target);
  return targets.find((x) => x.revision !== null) ?? targets.find((x) => x.state !== "exited");
}

export function take({ state, events, tools, forgotten, samples }) {
  if (state) store.state = state;
  events?.forEach(takeEvent);
  if (store.events.length > MAX_EVENTS * 1.1) {
    const dropped = store.events.splice(0, store.events.length - MAX_EVENTS);
    for (const each of dropped.filter((x) => x.kind !== "lost")) tally(each, -1);
    store.lost += dropped.filter((each) => each.kind !== "lost").length;
    store.generation += 1;
  }
  for (const call of tools ?? []) store.toolCalls.set(call.id, call);
  for (const id of [...store.toolCalls.keys()].slice(0, -MAX_TOOL_CALLS)) store.toolCalls.delete(id);
  store.forgottenToolCalls = forgotten ?? store.forgottenToolCalls;
  samples?.forEach(takeSample);
  update();
}

function takeEvent(event) {
  // Numbers have no holes, so one shows exactly how much was lost.
  const missing = event.n - (store.events.at(-1)?.n ?? 0) - 1;
  if (missing > 0) {
    store.lost += missing;
    store.events.push({ n: event.n - 0.5, time: event.time, target: "", kind: "lost", missing });
  }
  store.events.push(event);
  store.logged.add(event.target);
  tally(event, 1);
  if (event.kind === "note") store.notes = [...store.notes.slice(-MAX_TOOL_CALLS), event];
}

function tally({ kind }, step) {
  store.counts.set(kind, (store.counts.get(kind) ?? 0) + step);
}

function takeSample(sample) {
  const key = `${sample.target} ${sample.name}`;
  const points = store.series.get(key) ?? [];
  if (sample.stamp > (points.at(-1)?.stamp ?? 0)) points.push(sample);
  if (points.length > MAX_POINTS) points.shift();
  store.series.set(key, points);
}

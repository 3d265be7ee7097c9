// Preloaded into `node --test` and into each test file's process, to listen to their test events.
// One more --test-reporter would replace the default one, and would learn nothing of a test that
// ends its process.
"use strict";

const { createHook } = require("node:async_hooks");
const { resolve } = require("node:path");
const { inspect } = require("node:util");
const { errorRecord, openJournal } = require("./journal.cjs");

const EQUALITY = new Set(["strictEqual", "deepStrictEqual", "deepEqual", "=="]);
const IN_FULL = {
  breakLength: Infinity,
  compact: false,
  customInspect: false,
  depth: 1000,
  maxArrayLength: Infinity,
  maxStringLength: Infinity,
  sorted: true,
};
// Of what the process of one file wrote to stderr.
const MAX_LINES = 100;

const journal = openJournal();
if (journal) {
  // Each test is an asynchronous resource. The first is the root, which has the stream of events
  // by the time that the second is made.
  let root;
  const hook = createHook({
    init: journal.guarded((_id, type, _trigger, resource) => {
      if (type !== "Test") return;
      root ??= resource;
      if (resource === root) return;
      hook.disable();
      begin(root.reporter, resource.constructor.name === "FileTest");
    }),
  }).enable();
}

function begin(stream, startsFiles) {
  const on = (event, listener) => stream.on(`test:${event}`, journal.guarded(listener));
  journal.write({ begin: { matchesFullNames: parseInt(process.versions.node) >= 22 } });
  on("plan", ({ nesting }) => nesting === 0 && journal.write({ end: true }));
  if (startsFiles) followFiles(on);
  else followTests(on);
}

/** The process of each file reports its own tests. This one knows how that process ended. */
function followFiles(on) {
  const said = new Map();
  on("stderr", ({ file, message }) => {
    const path = resolve(file);
    said.set(path, [...(said.get(path) ?? []), message.trimEnd()].slice(-MAX_LINES));
  });
  on("fail", ({ name, nesting, file, details: { error } }) => {
    const path = resolve(name);
    const hasEnded = error.exitCode !== undefined;
    if (nesting > 0 || !(hasEnded || path === file)) return;
    if (error.failureType === "subtestsFailed") return;
    const ending = `its process ended with ${error.signal ?? `status ${error.exitCode}`}`;
    const stderr = (said.get(path) ?? []).join("\n");
    const errors = [fileError(stderr, hasEnded ? ending : error.message)];
    journal.write({ file: path, tests: [{ key: -1, titles: [], outcome: "not_loaded", errors }] });
  });
}

/** Only the text that Node prints for an uncaught error has the place of a syntax error. */
function fileError(stderr, ending) {
  const thrown = /^(\w*Error)(?: \[\w+\])?: (.*)/m.exec(stderr);
  if (!thrown) return errorRecord({ message: `${ending}\n${stderr}` });
  const [, name, message] = thrown;
  const place = name === "SyntaxError" && /^(.+:\d+)\n/m.exec(stderr);
  const stack = place ? `    at ${place[1]}:0\n${stderr}` : stderr;
  const rest = stderr.slice(thrown.index + thrown[0].length).split(/\n\s+at /, 1)[0];
  return errorRecord({ name, message: message + rest, stack });
}

function followTests(on) {
  // Tests are reported in the order of the source, which need not be the order that they run in.
  const [running, reported] = [[], []];
  const waiting = new Map();
  let keys = 0;

  const isOneFile = !process.execArgv.includes("--test");
  const signature = ({ nesting, line, column, name }) => `${nesting} ${line} ${column} ${name}`;

  function write(data, record) {
    const file = isOneFile ? process.argv[1] : data.file;
    // Where a source map is at work, only some versions of Node apply it to this line.
    const line = data.file === file && /\.[cm]?js$/.test(file) ? data.line : undefined;
    journal.write({ file, tests: [{ ...record, line }] });
  }

  function writeFileError(data, error) {
    const outcome = error ? "not_loaded" : null;
    write({ file: data.file }, { key: -1, titles: [], outcome, errors: [error] });
  }

  function finish(data) {
    const { type, error } = data.details;
    // A hook outside any suite fails under the name of its file.
    if (error?.failureType === "hookFailed" && data.nesting === 0 && data.name === data.file) {
      return writeFileError(data, testError(error));
    }
    const key = waiting.get(signature(data))?.shift() ?? keys++;
    const outcome = outcomeOf(data);
    const record = { key, titles: [...reported.slice(0, data.nesting), data.name], outcome };
    if (error) record.errors = [testError(error)];
    if (type !== "suite" && reported.length > data.nesting + 1) record.isParent = true;
    write(data, record);
  }

  on("dequeue", (data) => {
    running.splice(data.nesting, Infinity, data.name);
    if (!waiting.has(signature(data))) waiting.set(signature(data), []);
    waiting.get(signature(data)).push(keys);
    write(data, { key: keys++, titles: running, outcome: "unfinished" });
  });
  on("start", ({ nesting, name }) => reported.splice(nesting, Infinity, name));
  on("pass", finish);
  on("fail", finish);
  on("diagnostic", ({ nesting, message }) => {
    // So Node reports an error that came after its test had ended.
    const late = /^(?:Error|Warning): (.* asynchronous activity .*)/s.exec(message);
    if (nesting > 0 || !late || !isOneFile || !process.exitCode) return;
    writeFileError({}, errorRecord({ message: late[1] }));
  });
  if (!isOneFile) return;
  const onUncaught = (error) => {
    writeFileError({}, errorRecord(error instanceof Error ? error : { message: inspect(error) }));
    // If the process lives on, Node has laid the error on a test.
    process.nextTick(writeFileError, {}, null);
  };
  process.on("uncaughtExceptionMonitor", journal.guarded(onUncaught));
}

function outcomeOf({ skip, todo, expectFailure, details: { type, error } }) {
  const isMarked = (mark) => mark !== undefined && mark !== false;
  if (error?.failureType === "subtestsFailed") return null;
  if (type === "suite") return error && !isMarked(todo) ? "not_loaded" : null;
  if (isMarked(todo)) return error ? "expected_failure" : "skipped";
  if (error) return error.failureType === "cancelledByParent" ? "cancelled" : "failed";
  if (isMarked(skip)) return "skipped";
  return isMarked(expectFailure) ? "expected_failure" : "passed";
}

/** Node wraps what a test threw. */
function testError(wrapper) {
  const error = wrapper.cause;
  if (typeof error?.stack !== "string") return errorRecord({ message: wrapper.message });
  const record = errorRecord(error, valuesOf(error));
  if ("expected" in record && error.generatedMessage) {
    // The rest of the message shows the same values.
    record.message = record.message.split("\n", 1)[0].replace(/:$/, "");
  }
  return record;
}

function valuesOf({ code, operator, expected, actual }) {
  if (code !== "ERR_ASSERTION" || !EQUALITY.has(operator)) return null;
  // That is how `assert.ok` fails.
  if (operator === "==" && expected === true) return null;
  const areTexts = typeof expected === "string" && typeof actual === "string";
  if (areTexts && `${expected}${actual}`.includes("\n")) return { expected, actual };
  return { expected: inspect(expected, IN_FULL), actual: inspect(actual, IN_FULL) };
}

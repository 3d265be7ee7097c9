// Preloaded into vitest, to add a reporter. One on the command line would replace the user's own.
"use strict";

const { spawnSync } = require("node:child_process");
const { existsSync, readFileSync, readdirSync, realpathSync } = require("node:fs");
const { dirname, join } = require("node:path");
const { pathToFileURL } = require("node:url");
const {
  agreeWithDiff,
  errorRecord,
  openJournal,
  valuesInDiff,
  withoutColour,
} = require("./journal.cjs");

const CHECK_MS = 5000;

const syntaxErrors = new Map();
const journal = openJournal();
if (journal) {
  process.nextTick(() =>
    addReporter().catch((error) => journal.write({ problem: `could not be followed: ${error}` })),
  );
}

/** The class `Vitest` is in a chunk of the bundle, which the command imports a moment later. */
async function addReporter() {
  const chunks = join(dirname(realpathSync(process.argv[1])), "dist", "chunks");
  const chunk = readdirSync(chunks).find((name) => name.startsWith("cli-api."));
  const source = readFileSync(join(chunks, chunk), "utf8");
  const classIn = async (file, name) =>
    Object.values(await import(pathToFileURL(join(chunks, file)))).find((x) => x?.name === name);

  if (/^export \{.*\bVitest as /m.test(source)) {
    const Vitest = await classIn(chunk, "Vitest");
    before(Vitest.prototype, "start", begin);
  } else {
    // Vitest 2 does not export it, but hands its instance to a logger.
    const [, loggerChunk] = /^import \{.* as Logger\b.* from '(.*)'/m.exec(source);
    const Logger = await classIn(loggerChunk, "Logger");
    before(Logger.prototype, "registerUnhandledRejection", ({ ctx }) =>
      before(Object.getPrototypeOf(ctx), "start", begin),
    );
  }
}

/** Calls the listener, with the object and the arguments, before the method's first call. */
function before(prototype, method, listener) {
  const original = prototype[method];
  prototype[method] = function (...given) {
    prototype[method] = original;
    journal.guarded(listener)(this, ...given);
    return original.apply(this, given);
  };
}

function begin(vitest, filters) {
  journal.write({ begin: { filters, watch: vitest.config.watch } });
  vitest.reporters.unshift(reporter(vitest.state, vitest.config));
}

function reporter(state, config) {
  const written = new Map();
  let hasEnded = false;

  /** Writes those whose outcome is new. */
  function write(tasks, hasBailed = false) {
    const byFile = new Map();
    for (const task of tasks) {
      let outcome = task.type === "suite" ? suiteOutcome(task) : testOutcome(task);
      if (hasBailed && outcome === "unfinished") outcome = null;
      if (outcome === (written.get(task.id) ?? null)) continue;
      written.set(task.id, outcome);
      const file = task.file ?? task;
      if (!byFile.has(file)) byFile.set(file, []);
      byFile.get(file).push(taskRecord(task, outcome));
    }
    for (const [{ filepath, projectName, id }, tests] of byFile) {
      journal.write({ file: filepath, project: projectName ?? "", group: id, tests });
    }
  }

  function end(errors = []) {
    const tasks = state.getFiles().flatMap(withDescendants);
    const hasFailed = tasks.some((task) => task.result?.state === "fail");
    write(tasks, config.bail > 0 && hasFailed && errors.length === 0);
    journal.write({ end: true, errors: errors.map(taskError) });
    hasEnded = true;
  }

  const listener = (handle) => journal.guarded((...given) => hasEnded || handle(...given));
  return {
    onTaskUpdate: listener((packs) => write(packs.flatMap(([id]) => state.idMap.get(id) ?? []))),
    // Up to vitest 3.
    onCollected: listener((files) => write(files.flatMap(withDescendants))),
    onFinished: listener((_files, errors) => end(errors)),
    // From vitest 3 on.
    onTestModuleCollected: listener((module) => write(withDescendants(module.task))),
    onTestRunEnd: listener((_modules, errors) => end(errors)),
  };
}

function withDescendants(task) {
  return [task, ...(task.tasks ?? []).flatMap(withDescendants)];
}

/** A suite or a file has a result of its own only if its code or one of its hooks threw. */
function suiteOutcome({ result }) {
  return result?.state === "fail" && result.errors?.length ? "not_loaded" : null;
}

function testOutcome({ mode, fails, result }) {
  switch (result?.state ?? mode) {
    case "pass":
      if (fails) return "expected_failure";
      return result.retryCount > 0 ? "flaky" : "passed";
    case "fail":
      return "failed";
    case "skip":
    case "todo":
      return "skipped";
    default:
      // A worker sends its news in batches, so which of these it is running cannot be known.
      return "unfinished";
  }
}

function taskRecord(task, outcome) {
  const titles = [];
  for (let each = task; each && !each.filepath; each = each.suite) titles.unshift(each.name);
  const record = { key: task.id, titles, outcome };
  if (task.result?.state === "fail") record.errors = (task.result.errors ?? []).map(taskError);
  return record;
}

function taskError(error) {
  if (typeof error !== "object" || error === null) return errorRecord({ message: error });
  const diff = withoutColour(error.diff);
  const record = errorRecord(error, diff && (valuesOf(error, diff) ?? valuesInDiff(diff)));
  if (diff && !("expected" in record)) record.message += `\n${diff}`;
  if (error.cause?.message) record.message += `\nCaused by: ${error.cause.message}`;
  return { ...record, ...viteError(error.__vitest_rollup_error__ ?? error, record.message) };
}

/** What Vite knows of a file that it could not compile. Its own stack says nothing of that. */
function viteError({ id, loc }, message) {
  const file = loc?.file ?? id;
  if (!file || !loc?.line) return null;
  if (message.startsWith("Failed to parse source for import analysis")) {
    if (!syntaxErrors.has(file)) syntaxErrors.set(file, syntaxError(file));
    return syntaxErrors.get(file) ?? { message: `${file}: ${message}` };
  }
  return { stack: `    at ${file}:${loc.line}:0` };
}

/** Vite only pairs the brackets of plain JavaScript, and blames line 1. So Node is asked. */
function syntaxError(file) {
  if (!existsSync(file)) return null;
  const options = { input: readFileSync(file), encoding: "utf8", timeout: CHECK_MS };
  const { stderr } = spawnSync(process.execPath, ["--check", "--input-type=module"], options);
  const found = /^\[stdin\]:(\d+)$[^]*?^SyntaxError: (.*)/m.exec(stderr ?? "");
  return found && { name: "SyntaxError", message: found[2], stack: `    at ${file}:${found[1]}:0` };
}

function valuesOf({ expected, actual }, diff) {
  if (typeof expected !== "string" || typeof actual !== "string") return null;
  // Of a large object, vitest keeps only the outer levels.
  const isCut = /\[(?:Object|Array)\],?$|^\s*…/m.test(`${expected}\n${actual}`);
  const areObjects = /[{[]\n/.test(expected) && /[{[]\n/.test(actual);
  const values = { expected, actual };
  return isCut || (areObjects && !agreeWithDiff(values, diff)) ? null : values;
}

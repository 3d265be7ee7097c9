// Preloaded into jest, to add a reporter. One on the command line would replace the user's own.
"use strict";

const Module = require("node:module");
const {
  agreeWithDiff,
  errorRecord,
  openJournal,
  valuesInDiff,
  withoutColour,
} = require("./journal.cjs");

const EQUALITY = new Set(["toBe", "toEqual", "toStrictEqual"]);
const ASSERT_EQUALITY = new Set(["strictEqual", "deepStrictEqual"]);

const journal = openJournal();
if (journal) whenRequired("@jest/core", journal.guarded(addReporter));

function whenRequired(wanted, listener) {
  const original = Module.prototype.require;
  Module.prototype.require = function (name) {
    if (name !== wanted) return original.call(this, name);
    Module.prototype.require = original;
    const exported = original.call(this, name);
    listener(exported, Module.createRequire(this.filename).resolve(name));
    return exported;
  };
}

function addReporter(core, corePath) {
  const format = (value) => {
    const printer = Module.createRequire(corePath)("pretty-format");
    const plugins = Object.values(printer.plugins);
    return printer.format(value, { plugins, escapeString: false });
  };
  // The scheduler's class is not exported, so an idle scheduler is made to reach it.
  core.createTestScheduler({ reporters: [] }, {}).then(
    (idle) => {
      const prototype = Object.getPrototypeOf(idle);
      const { scheduleTests } = prototype;
      prototype.scheduleTests = function (...given) {
        prototype.scheduleTests = scheduleTests;
        journal.guarded(() => begin(this, format))();
        return scheduleTests.apply(this, given);
      };
    },
    (error) => journal.write({ problem: `could not be followed: ${error}` }),
  );
}

function begin(scheduler, format) {
  const config = scheduler._globalConfig;
  journal.write({ begin: { filters: config.nonFlagArgs, watch: config.watch || config.watchAll } });
  scheduler.addReporter(reporter(format));
}

function reporter(format) {
  // For each file under way, its tests so far. A worker that dies leaves no other word of them.
  const progress = new Map();

  const placeOf = ({ path, context: { config } }) => ({
    file: path,
    project: config.displayName?.name ?? "",
    group: config.id,
  });

  function note(test, record) {
    const place = placeOf(test);
    const name = `${place.group} ${place.file}`;
    if (!progress.has(name)) progress.set(name, { keys: new Map(), started: 0 });
    const file = progress.get(name);
    const titles = JSON.stringify(record.titles);
    if (record.outcome === "unfinished" && !file.keys.has(titles)) {
      file.keys.set(titles, file.started++);
    }
    // A skipped test has no start, and a worker that is started again repeats its tests.
    if (file.keys.has(titles)) {
      journal.write({ ...place, tests: [{ ...record, key: file.keys.get(titles) }] });
    }
  }

  function onTestFileResult(test, result) {
    const place = placeOf(test);
    progress.delete(`${place.group} ${place.file}`);
    const tests = result.testResults.map((each, key) => ({ key, ...testRecord(each, format) }));
    const replace = tests.length > 0;
    if (result.testExecError) {
      const errors = [fileError(result.testExecError)];
      tests.push({ key: -1, titles: [], outcome: "not_loaded", errors });
    }
    journal.write({ ...place, tests, replace });
  }

  return {
    onTestCaseStart: journal.guarded((test, { ancestorTitles, title }) =>
      note(test, { titles: [...ancestorTitles, title], outcome: "unfinished" }),
    ),
    onTestCaseResult: journal.guarded((test, result) => note(test, testRecord(result, format))),
    onTestFileResult: journal.guarded(onTestFileResult),
    onRunComplete: () => journal.write({ end: true }),
    getLastError() {},
  };
}

function testRecord(result, format) {
  const record = { titles: [...result.ancestorTitles, result.title], outcome: outcomeOf(result) };
  if (result.status === "failed") {
    const details = result.failureDetails ?? [];
    record.errors = result.failureMessages.map((text, at) => testError(text, details[at], format));
  }
  return record;
}

function outcomeOf({ status, failing, invocations }) {
  if (status === "failed") return "failed";
  if (status !== "passed") return "skipped";
  if (failing) return "expected_failure";
  return invocations > 1 ? "flaky" : "passed";
}

/** A worker sends the error as JSON, which has neither its name nor its message. The stack has. */
function parseStack(text) {
  const stack = withoutColour(text);
  const [heading] = stack.split(/\n\s+at .*(?::\d+:\d+\)?|<anonymous>\))$/m, 1);
  const [, name, message] = /^(?:([\w$]+)(?: \[\w+\])?: )?([^]*)/.exec(heading);
  return { name, message, stack };
}

function fileError(error) {
  // A page of advice comes before a syntax error.
  const text = withoutColour(error.stack || error.message).replace(/^Jest [^]*?\nDetails:\s*/, "");
  const parsed = parseStack(text);
  return errorRecord({ ...parsed, message: parsed.message || error.message });
}

function testError(text, details, format) {
  const error = parseStack(text);
  // These are plain errors that jest makes for a failed check or a timeout.
  if (details?.matcherResult || error.message.startsWith("thrown: ")) error.name = "";
  const values = valuesOf(details, error.message, format) ?? valuesInDiff(error.message);
  const record = errorRecord(error, values);
  if ("expected" in record) {
    // The rest of the message shows the same values.
    [record.message] = record.message.split(/\n\n(?:- )?(?:Expected|Snapshot)(?: value|:|  )/, 1);
  }
  return record;
}

function valuesOf(details, message, format) {
  const { name, pass, operator, expected, actual } = details?.matcherResult ?? details ?? {};
  if (pass) return null;
  if (/Snapshot$/.test(name)) return { expected, actual };
  if (!EQUALITY.has(name) && !ASSERT_EQUALITY.has(operator)) return null;
  const areTexts = typeof expected === "string" && typeof actual === "string";
  if (areTexts && `${expected}${actual}`.includes("\n")) return { expected, actual };
  const values = { expected: format(expected), actual: format(actual) };
  if (areTexts) return values;
  // JSON turns NaN into null and a Map into {}, and a test can change an object after its check.
  // So values count only if they are the ones that jest printed at the time.
  const lines = message.split("\n").map((line) => line.trim());
  const isPrinted = (label, text) => lines.includes(`${label}: ${text}`) || lines.includes(text);
  if (isPrinted("Expected", values.expected) && isPrinted("Received", values.actual)) return values;
  return agreeWithDiff(values, message) ? values : null;
}

// The file in which a runner's process reports its tests. journal.py describes the format.
"use strict";

// Taken now, since a test may replace them with mocks.
const { appendFileSync, openSync } = require("node:fs");
const { stringify } = JSON;

// An expected or actual value of more characters is left out, and a message is cut.
const LONGEST_TEXT = 1 << 20;

/** A record is written at once, so that it is there even if the process is killed. */
class Journal {
  constructor(path) {
    this.descriptor = openSync(path, "a");
    process.on("exit", (status) => this.write({ exit: Number(process.exitCode ?? status) }));
  }

  write(record) {
    try {
      appendFileSync(this.descriptor, `${stringify(record)}\n`);
    } catch {
      // The tests must go on. Whoever reads the journal will miss its end.
    }
  }

  /** Wraps a function that the runner calls, so that a fault in it does not change the run. */
  guarded(listener) {
    return (...given) => {
      try {
        listener(...given);
      } catch (error) {
        this.write({ problem: `could not be followed: ${error}` });
      }
    };
  }
}

/** Opens the journal and puts the variables back as they were. It is null in a worker thread. */
function openJournal() {
  const given = process.env.INVIVO_TEST_JOURNAL;
  if (!given) return null;
  const { path, nodeOptions } = JSON.parse(given);
  delete process.env.INVIVO_TEST_JOURNAL;
  if (nodeOptions === null) delete process.env.NODE_OPTIONS;
  else process.env.NODE_OPTIONS = nodeOptions;
  try {
    return new Journal(path);
  } catch {
    return null;
  }
}

/** An error as the journal holds it. `values` has `expected` and `actual`, as text. */
function errorRecord({ name, message, stack }, values) {
  const text = (value) => String(value ?? "").slice(0, LONGEST_TEXT);
  const record = { name: text(name), message: text(message), stack: text(stack) };
  return areUseful(values) ? { ...record, ...values } : record;
}

function areUseful(values) {
  if (!values || values.expected === values.actual) return false;
  const fits = (text) => typeof text === "string" && text.length <= LONGEST_TEXT;
  return fits(values.expected) && fits(values.actual);
}

function withoutColour(text) {
  return String(text ?? "").replace(/\x1b\[[\d;]*m/g, "");
}

/** The lines of a diff that jest or vitest has printed in a text, or null. */
function diffIn(text) {
  const heading = /^- Expected.*\n\+ Received.*\n\n/m.exec(text);
  return heading && text.slice(heading.index + heading[0].length).trimEnd().split("\n");
}

/** Whether the values have each line that the diff shows for them. */
function agreeWithDiff({ expected, actual }, text) {
  const linesOf = (value) => new Set(value.split("\n").map((line) => line.trim()));
  const sides = { "- ": linesOf(expected), "+ ": linesOf(actual) };
  return diffIn(text)?.every((line) => sides[line.slice(0, 2)]?.has(line.slice(2).trim()) ?? true);
}

/** The two sides of a diff, unless it leaves lines out. */
function valuesInDiff(text) {
  const lines = diffIn(text);
  if (!lines?.every((line) => /^(?:[-+ ] |[-+]?$)/.test(line))) return null;
  const without = (sign) => lines.filter((line) => line[0] !== sign).map((line) => line.slice(2));
  return { expected: without("+").join("\n"), actual: without("-").join("\n") };
}

module.exports = { agreeWithDiff, errorRecord, openJournal, valuesInDiff, withoutColour };

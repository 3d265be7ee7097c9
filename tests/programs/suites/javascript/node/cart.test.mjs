import assert from "node:assert/strict";
import { before, describe, it, test } from "node:test";
import { total } from "./cart.mjs";

describe("cart", () => {
  it("passes", () => {});

  it("adds up (1 + 1)", () => { // sum
    assert.equal(total([{ name: "tea", cents: 899 }]), 899); // sum checked
  });

  it("can be empty", () => { // empty
    total([]);
  });

  it("has a twin", () => {});

  it("has a twin", () => { // twin
    assert.equal("tea", "coffee");
  });

  for (const [side, area] of [[1, 1], [2, 5]]) {
    it(`squares ${side}`, () => assert.equal(side * side, area)); // table
  }

  it.skip("is skipped", () => {});
  it.todo("is to do");
});

test("objects", () => {
  assert.deepEqual({ name: "tea", sizes: [1, 2] }, { name: "tea", sizes: [1, 3] });
});

test("lines", () => {
  assert.equal("one\ntwo\nthree", "one\n2\nthree");
});

test("negation", () => {
  assert.notEqual(1, 1);
});

test("is known to fail", { todo: true }, () => assert.fail());

test("parent", async (t) => {
  await t.test("good child", () => {});
  await t.test("bad child", () => assert.ok(false)); // child
});

test("timeout", { timeout: 1 }, (t) => new Promise((end) => { // timeout
  const timer = setTimeout(end, 60_000);
  t.after(() => clearTimeout(timer));
}));

describe("hooked", () => {
  before(() => {
    throw new Error("no till");
  });
  it("never begins", () => {});
});

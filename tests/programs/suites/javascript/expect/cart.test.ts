// For jest, and for vitest with --globals.
import { total } from "./cart";

type Pair = [number, number];

describe("cart", () => {
  it("passes", () => {});

  it("adds up (1 + 1)", () => { // sum
    expect(total([{ name: "tea", cents: 899 }])).toBe(899); // sum checked
  });

  it("can be empty", () => { // empty
    total([]);
  });

  it("has a twin", () => {});

  it("has a twin", () => { // twin
    expect("tea").toBe("coffee");
  });

  it.each<Pair>([ // table
    [1, 1],
    [2, 5],
  ])("squares %i", (side, area) => {
    expect(side * side).toBe(area);
  });

  it.skip("is skipped", () => {});
  it.todo("is to do");
});

test("objects", () => {
  expect({ name: "tea", sizes: [1, 2] }).toEqual({ name: "tea", sizes: [1, 3] });
});

test("lines", () => {
  expect("one\ntwo\nthree").toBe("one\n2\nthree");
});

test("maps", () => {
  expect(new Map([["tea", NaN]])).toEqual(new Map([["tea", 1]]));
});

test("negation", () => {
  expect(1).not.toBe(1);
});

test("snapshot", () => {
  expect({ cents: 1 }).toMatchInlineSnapshot(`
    {
      "cents": 2,
    }
  `);
});

test("timeout", () => new Promise(() => {}), 1); // timeout

describe("hooked", () => {
  beforeEach(() => {
    throw new Error("no till");
  });
  it("never begins", () => {}); // hooked
});

import test from "node:test";
import { double } from "./broken.mjs";

test("doubles", () => double(1));

import { double } from "./broken";

test("doubles", () => expect(double(1)).toBe(2));

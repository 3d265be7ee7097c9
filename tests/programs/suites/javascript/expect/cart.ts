export interface Line {
  name: string;
  cents: number;
}

export function total(lines: Line[]): number {
  if (lines.length === 0) {
    throw new RangeError("the cart is empty"); // thrown
  }
  return lines.reduce((sum, line) => sum + line.cents, 1);
}

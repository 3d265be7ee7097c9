export function total(lines) {
  if (lines.length === 0) {
    throw new RangeError("the cart is empty"); // thrown
  }
  return lines.reduce((sum, line) => sum + line.cents, 1);
}

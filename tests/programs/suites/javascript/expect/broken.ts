export type Cents = number;

export const double = (cents: Cents) => cents * * 2; // syntax

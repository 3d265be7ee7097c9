export const one = 1;

export const double = (cents) => cents * * 2; // syntax

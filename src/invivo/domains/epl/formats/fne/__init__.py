"""Support libraries of 易语言 (`.fne`, `.fnr`): what they declare, and the values of a call."""

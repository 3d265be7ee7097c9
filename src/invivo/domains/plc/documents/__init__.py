"""PLC projects as documents that can be read and edited."""

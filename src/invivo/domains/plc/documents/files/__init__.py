"""PLC projects that need no IDE: PLCopen XML, TwinCAT, and files of Structured Text."""

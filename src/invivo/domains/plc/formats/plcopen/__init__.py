"""PLCopen XML, as CODESYS and Beremiz write it."""

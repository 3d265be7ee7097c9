"""The file formats and the language of PLC projects."""

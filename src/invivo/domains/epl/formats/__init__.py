"""The file formats of 易语言."""

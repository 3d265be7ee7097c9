"""Projects of 易语言 (EPL), as pages of text."""

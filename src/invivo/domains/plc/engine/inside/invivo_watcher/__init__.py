"""Serves invivo inside the IDE. All is imported at the start, while the script still runs."""

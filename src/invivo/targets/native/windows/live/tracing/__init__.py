"""Traces of Windows processes, by breakpoints at first and by Frida's hooks where it can."""

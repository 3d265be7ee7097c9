"""Calls of native functions, recorded by Frida's hooks where that is safe, else at breakpoints."""

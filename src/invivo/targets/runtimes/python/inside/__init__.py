"""The code that runs in the target, under a name of its own. It needs only Python 3.10.

What a plain run loads (`hooks`, `raises`, at a failure `failures`, and the modules that these use)
imports nothing that the interpreter has not: a file of the user's could have that name.
"""

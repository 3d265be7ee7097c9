"""How values are written in a kind of file."""

from enum import Enum, auto

from invivo.core.redaction.names import words


class Syntax(Enum):
    """Decides whether a value needs quotes, and where one without them ends."""

    # Only literals are values.
    CODE = auto()
    # As code, but `name=value` needs no quotes.
    MARKUP = auto()
    # A value ends with its line, or at a comment.
    SETTINGS = auto()
    # A value ends with its line.
    PROPERTIES = auto()
    # A value is one word.
    SHELL = auto()
    # Output, messages, strings and unknown files, which can be any of these.
    TEXT = auto()


_SUFFIXES = {
    Syntax.CODE: words(
        """py pyi pyw pyx ipynb c h cc cpp cxx hh hpp hxx inl ino cu m mm rs go java kt kts scala
        groovy gradle cs fs vb js jsx mjs cjs ts tsx mts cts vue svelte rb php pl pm lua swift dart
        zig nim r jl ex exs erl hs ml clj pas sql proto tf tfvars hcl json jsonc json5 jsonl map
        ps1 psm1 st scl e ec"""
    ),
    Syntax.MARKUP: words(
        "xml plcproj tcpou tcgvl project html htm xhtml svg xaml csproj vcxproj props plist resx"
    ),
    Syntax.SETTINGS: words("env yaml yml toml conf cnf makefile mk"),
    Syntax.PROPERTIES: words("ini cfg properties npmrc pypirc gitconfig service credentials"),
    Syntax.SHELL: words(
        "sh bash zsh ksh fish bashrc zshrc profile bash_profile envrc dockerfile containerfile"
    ),
}
_BY_SUFFIX = {suffix: syntax for syntax, suffixes in _SUFFIXES.items() for suffix in suffixes}


def syntax_of(file_name: str) -> Syntax:
    """The last part that is known decides, so `app.yaml.bak` is read as `app.yaml`."""
    stem, *suffixes = file_name.lower().split(".")
    for suffix in reversed(suffixes):
        syntax = _BY_SUFFIX.get(suffix)
        # `notes.c.txt` and `key.e.bak` need not be code, and text is the safer guess.
        if syntax and (suffix == suffixes[-1] or syntax is not Syntax.CODE):
            return syntax
    if stem in ("dockerfile", "containerfile", "makefile", "credentials"):
        return _BY_SUFFIX[stem]
    return Syntax.TEXT

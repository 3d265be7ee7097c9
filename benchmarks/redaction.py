"""How often a secret is missed, and how often something else is masked.

`python -m benchmarks.redaction [FOLDER ...]` prints the tables of docs/explanation/security.md.
Each folder is the source of a package, of which the tests, examples and documents are left out.
"""

import random
import re
import sys
from pathlib import Path

from invivo.core.redaction import secrets_in_file
from tests.secrets.samples import read, unmarked

HELD_OUT = read(Path(__file__).with_name("redaction_samples.txt"))
SOURCE = (".py", ".js", ".ts", ".go", ".rs", ".java")
NOT_SHIPPED = re.compile(r"(?:^|/)(?:tests?|testdata|examples?|docs?|dist)/|_test\.go$")
PLANTED = 200


def labelled(sample):
    """The span of each secret, in the text without its marks."""
    found = enumerate(re.finditer("(?s)⟦.*?⟧", sample))
    return [(each.start() - 2 * n, each.end() - 2 * n - 2) for n, each in found]


def is_missed(secret, spans):
    """A secret of which any character shows is missed."""
    return not any(start <= secret[0] and secret[1] <= stop for start, stop in spans)


def rate(part, whole):
    return f"{part:,} of {whole:,} ({part / whole:.1%})"


def on_samples():
    missed, masked = [], []
    for name, sample in HELD_OUT:
        spans, secrets = secrets_in_file(unmarked(sample), name), labelled(sample)
        missed += [is_missed(each, spans) for each in secrets]
        if not secrets:
            masked.append(bool(spans))
    print("| Secrets missed | Texts without a secret that got a mask |\n|---|---|")
    print(f"| {rate(sum(missed), len(missed))} | {rate(sum(masked), len(masked))} |\n")


def on_package(folder):
    paths = (each for each in sorted(folder.rglob("*")) if each.suffix in SOURCE and each.is_file())
    shipped = [x for x in paths if not NOT_SHIPPED.search(x.relative_to(folder).as_posix())]
    texts = {each: each.read_text("utf-8", "replace") for each in shipped}
    lines = sum(each.count("\n") for each in texts.values())
    masks = sum(len(secrets_in_file(text, path.name)) for path, text in texts.items())
    false = f"{masks:,} ({1000 * masks / lines:.2f})"
    print(f"| {folder.name} | {lines:,} | {false} | {rate(missed_when_planted(texts), PLANTED)} |")


def missed_when_planted(texts):
    """Puts a held-out secret of any language between two random lines of a file."""
    chance, missed = random.Random(0), 0
    samples = [(name, x) for name, x in HELD_OUT if "⟦" in x and Path(name).suffix in SOURCE]
    for _ in range(PLANTED):
        path, (_, sample) = chance.choice(list(texts)), chance.choice(samples)
        text = texts[path]
        at = text.rfind("\n", 0, chance.randrange(len(text) + 1)) + 1
        spans = secrets_in_file(f"{text[:at]}{unmarked(sample)}\n{text[at:]}", path.name)
        missed += any(is_missed((at + start, at + stop), spans) for start, stop in labelled(sample))
    return missed


if __name__ == "__main__":
    on_samples()
    print("| Package | Lines | False masks (for 1,000 lines) | Planted secrets missed |")
    print("|---|---|---|---|")
    for each in sys.argv[1:]:
        on_package(Path(each))

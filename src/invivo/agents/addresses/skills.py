"""`skill://`: short recipes for the usual faults. They are MCP prompts and plugin skills too."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

from invivo.core.errors import Code, InvivoError
from invivo.core.text import clip

FOLDER = Path(__file__).parent.parent / "skills"


class Skill(NamedTuple):
    """A recipe, from its `SKILL.md`."""

    name: str
    description: str
    body: str


@cache
def all_skills() -> list[Skill]:
    skills = []
    for file in sorted(FOLDER.glob("*/SKILL.md")):
        _, head, body = file.read_text("utf-8").split("---\n", 2)
        keys = dict(line.split(": ", 1) for line in head.splitlines())
        skills.append(Skill(keys["name"], keys["description"], body.strip()))
    return skills


def skill_named(name: str) -> Skill:
    if found := next((each for each in all_skills() if each.name == name), None):
        return found
    next_step = f"Use one of {', '.join(each.name for each in all_skills())}"
    raise InvivoError(Code.NOT_FOUND, f"there is no skill `{clip(name, 60)}`", next_step)


def text(name: str) -> str:
    if name:
        return skill_named(name).body
    return "\n".join(f"skill://{each.name}   {each.description}" for each in all_skills())

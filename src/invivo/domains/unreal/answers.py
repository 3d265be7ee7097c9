"""The answers of `ue_objects` and `ue_worlds`."""

from invivo.answers.formatting import inline, label
from invivo.core.text import Page, clip, count, render
from invivo.core.values import Kind, Value
from invivo.domains.unreal.results import FoundObject, FoundObjects, World, Worlds


@render.register
def _(result: FoundObjects, page: Page) -> None:
    page.add_notes(result.notes)
    if result.defaults_left_out:
        defaults = count(result.defaults_left_out, "class default object")
        page.add_notes([f"left out: {defaults}; pass defaults=true"])
    page.add(f"{count(result.total, 'match', 'matches')} in {count(result.searched, 'object')}")
    if result.total > len(result.objects) and len(result.classes) > 1:
        common = ", ".join(f"{clip(name, 80)} {number:,}" for name, number in result.classes)
        page.add(f"most common: {common}")
    left = result.total - result.offset
    page.add_slice(result.objects, lambda each: [_object(each)], result.offset, left)


@render.register
def _(result: Worlds, page: Page) -> None:
    def lines(world: World) -> list[str]:
        return [_object(world.object), *(f"      {x.name} = {_fact(x)}" for x in world.facts)]

    page.add_notes(result.notes)
    page.add(count(result.total, "world"))
    page.add_slice(result.worlds, lines, result.offset, result.total - result.offset)


def _object(found: FoundObject) -> str:
    if found.problem:
        path = f"<{found.problem}>"
    else:
        path = inline(Value(kind=Kind.TEXT, text=found.path), 300)
    marks = f"   ({', '.join(found.marks)})" if found.marks else ""
    return f"  {found.expression}   {clip(found.class_name, 120)}   {path}{marks}"


def _fact(value: Value) -> str:
    return label(value) if value.kind is Kind.SEQUENCE else inline(value, 120)

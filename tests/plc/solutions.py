"""Writes small TwinCAT solutions and PLCopen exports from the text of their pages."""

from xml.sax.saxutils import escape

from invivo.domains.plc.formats.st.pages import Kind, header

_TAGS = {Kind.GLOBALS: "GVL", Kind.TYPE: "DUT", Kind.INTERFACE: "Itf"}
_SUFFIXES = {"GVL": "TcGVL", "DUT": "TcDUT", "Itf": "TcIO", "POU": "TcPOU"}


def _element(pages, name):
    """In a page's text, `|` starts the code. Code that starts with `<` is a drawing."""
    declaration, bar, code = pages[name].partition("|")
    kind = header(declaration)[0]
    tag = kind.capitalize() if "." in name else _TAGS.get(kind, "POU")
    body = code if code.startswith("<") else f"<ST><![CDATA[{code}]]></ST>"
    members = (_element(pages, x)[1] for x in pages if x.rpartition(".")[0] == name)
    return tag, (
        f'<{tag} Name="{name.rpartition(".")[2]}">\n'
        f"<Declaration><![CDATA[{declaration}]]></Declaration>\n"
        + (f"<Implementation>{body}</Implementation>\n" if bar else "")
        + f"{''.join(members)}</{tag}>\n"
    )


def plc(put, file, pages, also=(), libraries=("Tc2_Standard",)):
    """`also` names further files that the project compiles."""
    folder, files = file.rpartition("/")[0], list(also)
    for name in (each for each in pages if "." not in each):
        tag, text = _element(pages, name)
        files.append(f"{name}.{_SUFFIXES[tag]}")
        put(f"{folder}/{files[-1]}", f"<TcPlcObject>\n{text}</TcPlcObject>\n")
    items = [f'<Compile Include="{each}" />' for each in files]
    items += [f'<PlaceholderReference Include="{each}" />' for each in libraries]
    put(file, "<Project>\n<ItemGroup>\n" + "\n".join(items) + "\n</ItemGroup>\n</Project>\n")
    return file


def ladder(*operands, pins=()):
    values = "".join(f'<v n="Operand">"{escape(each)}"</v>' for each in operands)
    names = "".join(f"<v>{each}</v>" for each in pins)
    return f'<NWL><o>{values}<v n="Comment">"closed"</v><l2 n="Names">{names}</l2></o></NWL>'


def variables(tag, **types):
    listed = (
        f'<variable name="{name}"><type><derived name="{kind}"/></type></variable>'
        for name, kind in types.items()
    )
    return f"<{tag}>{''.join(listed)}</{tag.split()[0]}>"


def pou(name, kind, declared, body="<ST><xhtml>;</xhtml></ST>"):
    face = f"<interface>{declared}</interface>"
    return f'<pou name="{name}" pouType="{kind}">{face}<body>{body}</body></pou>\n'


def export(pous, resource="", configuration=""):
    return (
        '<project xmlns="http://www.plcopen.org/xml/tc6_0201">\n'
        f"<types><dataTypes/><pous>\n{pous}</pous></types>\n<instances><configurations>\n"
        f'<configuration name="Device"><resource name="App">\n{resource}\n</resource>\n'
        f"{configuration}\n</configuration></configurations></instances>\n</project>\n"
    )

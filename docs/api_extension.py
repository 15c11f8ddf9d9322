"""What the API pages need beyond their options. mkdocstrings loads this file as an extension."""

from typing import Any

from griffe import Class, DocstringAttribute, DocstringSectionAttributes, Extension, Module


class Results(Extension):
    def on_module(self, *, mod: Module, **_: Any) -> None:
        """Functions come before classes, most of which are their results."""
        if mod.exports:
            mod.exports.sort(key=lambda name: (str(name)[0].isupper(), str(name)))

    def on_class(self, *, cls: Class, **_: Any) -> None:
        """A result lists the fields that it inherits, after its own."""
        fields: dict[str, DocstringAttribute] = {}
        for kind in (cls, *cls.mro()):
            for section in kind.docstring.parsed if kind.docstring else ():
                if isinstance(section, DocstringSectionAttributes):
                    fields |= {field.name: field for field in section.value if field.name not in fields}
        if cls.docstring and fields:
            sections = cls.docstring.parsed
            own = [place for place, section in enumerate(sections) if isinstance(section, DocstringSectionAttributes)]
            place = own[0] if own else len(sections)
            sections[place : place + 1] = [DocstringSectionAttributes(list(fields.values()))]

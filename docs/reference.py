"""Writes reference.md from the docstrings: `python3 dev.py reference`."""

import inspect
import re
from collections.abc import Iterator
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

PAGE = Path(__file__).with_suffix(".md")
MODULES = ("", "metrics", "drift", "explain", "iv", "neural", "embeddings", "spark")
MODULES += ("datasets", "testing")
_OPENING = """# Reference

Every public name, from its docstring. `python3 dev.py reference` writes this page. A class lists
what it adds to the one that it builds on. Results also print, render in a notebook, and have
`to_dict()` and, where there is a [plot](reports.md#plots), `plot()`."""
_OF_EVERY_RESULT = ("to_dict", "plot")


def page() -> str:
    public: dict[Any, str] = {}
    for name in MODULES:
        module = import_module(f"liftwood.{name}".rstrip("."))
        for member in sorted(module.__all__):
            found = getattr(module, member)
            if inspect.isclass(found) or inspect.isfunction(found):
                public.setdefault(found, f"{module.__name__}.{member}")
    paragraphs, section = [_OPENING], ""
    for found, path in public.items():
        module_name, _, member = path.rpartition(".")
        if module_name != section:
            paragraphs.append(f"## {(section := module_name)}")
        paragraphs += [f"### {member}", *_entry(found, member, public)]
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def _entry(found: Any, name: str, public: dict[Any, str]) -> Iterator[str]:
    is_class = inspect.isclass(found)
    if not is_class or _is_built_by_users(found):
        yield f"`{name}{_signature(found)}`"
    yield _prose(found)
    if not is_class:
        return
    parent = next((base for base in found.__mro__[1:] if base in public), None)
    if parent:
        yield f"Builds on [{parent.__name__}](#{parent.__name__.lower()})."
    if not _is_built_by_users(found) and (fields := _fields(found)):
        yield f"Fields: {fields}."
    yield "\n".join(_members(found, parent))


def _is_built_by_users(kind: type) -> bool:
    """Results are dataclasses or tuples, and come from functions."""
    own = inspect.isfunction(kind.__init__) and not hasattr(kind, "__dataclass_fields__")
    return own or "Args:" in (kind.__doc__ or "")


def _fields(kind: type) -> str:
    names = getattr(kind, "__dataclass_fields__", None) or getattr(kind, "_fields", ())
    return ", ".join(f"`{name}`" for name in names if not name.startswith("_"))


def _members(kind: type, parent: type | None) -> Iterator[str]:
    for name in sorted(dir(kind)):
        member = inspect.getattr_static(kind, name)
        inherited = parent and inspect.getattr_static(parent, name, None) is member
        if name.startswith("_") or inherited or name in _OF_EVERY_RESULT:
            continue
        is_property = isinstance(member, property | cached_property)
        if (is_property or inspect.isfunction(member)) and (text := _prose(member)):
            call = "" if is_property else _signature(member)
            yield f"- `{name}{call}`: " + re.sub(r"\n(?=.)", "\n  ", text)


def _signature(function: Any) -> str:
    """Without types, which editors show, and which would fill the page."""
    signature = inspect.signature(function)
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for name, parameter in signature.parameters.items()
        if name != "self"
    ]
    return str(signature.replace(parameters=parameters, return_annotation=signature.empty))


def _prose(found: Any) -> str:
    text = inspect.cleandoc(found.__doc__ or "")
    if text.startswith(f"{getattr(found, '__name__', '')}("):
        return ""  # What a dataclass makes up when it has no docstring.
    text, _, arguments = text.partition("\nArgs:\n")
    arguments = re.sub(r"\n {8,}", " ", arguments)
    return (text + "\n" + re.sub(r"(?m)^ {4}([^:]+):", r"- `\1`:", arguments)).strip()


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")

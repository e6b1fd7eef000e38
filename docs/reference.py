"""Writes reference.md from the docstrings: `python3 dev.py reference`."""

import inspect
import re
from collections.abc import Iterator
from dataclasses import is_dataclass
from functools import cached_property
from importlib import import_module
from pathlib import Path
from textwrap import dedent, indent
from typing import Any

from liftwood.batch import Summary
from liftwood.evaluation import Comparison
from liftwood.evaluation.soundness import Soundness
from liftwood.models.trainable import Trainable

PAGE = Path(__file__).with_suffix(".md")
#: Those whose `__all__` is for users.
_MODULES = ["", "datasets", "drift", "effects", "embeddings", "explain", "iv", "metrics", "neural"]
_MODULES += ["policy", "reporting", "spark", "testing"]
_OTHER_RESULTS = {
    Summary: "batch.Summary",
    Comparison: "evaluation.Comparison",
    Soundness: "evaluation.soundness.Soundness",
}
#: Each section has the names that these packages define.
_SECTIONS = {
    "Data and experiments": ("tables", "experiment", "datasets"),
    "Models": ("models", "neural"),
    "Files": ("storage", "batch"),
    "Judging": ("evaluation", "metrics"),
    "Policies and reports": ("policy", "reporting"),
    "Explaining": ("explain",),
    "Drift and its remedies": ("drift",),
    "Average effects and instruments": ("effects", "iv"),
    "Embeddings": ("embeddings",),
    "Spark": ("spark",),
    "Testing": ("testing",),
    "Errors": ("errors",),
}
_OPENING = """# Reference

Every public name under `liftwood`, from its docstring. `python3 dev.py reference` writes this page.
A class lists what it adds to the one that it builds on. Results also print, render in a notebook,
and have `to_dict()` and, where there is a [plot](reports.md#plots), `plot()`."""
_OF_EVERY_RESULT = ("to_dict", "from_dict", "plot")


def public_names() -> dict[Any, str]:
    """Each class and function, with the shortest name that reaches it."""
    names: dict[Any, str] = {}
    for path in _MODULES:
        module = import_module(f"liftwood.{path}".rstrip("."))
        for name in module.__all__:
            found = getattr(module, name)
            if inspect.isclass(found) or inspect.isfunction(found):
                names.setdefault(found, f"{path}.{name}".lstrip("."))
    return names | _OTHER_RESULTS


class Page:
    def __init__(self) -> None:
        self.names = public_names()
        #: The first name to describe each list of arguments.
        self.described: dict[str, str] = {}

    def text(self) -> str:
        titles = {package: title for title, packages in _SECTIONS.items() for package in packages}
        sections: dict[str, list[Any]] = {title: [] for title in _SECTIONS}
        # What users call comes before what they get back.
        order = sorted(self.names, key=lambda it: (not _is_called(it), "." in self.names[it]))
        for found in order:
            sections[titles[found.__module__.split(".")[1]]].append(found)
        index, paragraphs = ["| Topic | Names |", "|---|---|"], []
        for title, listed in sections.items():
            index.append(f"| {title} | {', '.join(_link(self.names[it]) for it in listed)} |")
            paragraphs += [f"## {title}", *(part for it in listed for part in self.entry(it))]
        return "\n\n".join(filter(None, [_OPENING, "\n".join(index), *paragraphs])) + "\n"

    def entry(self, found: Any) -> Iterator[str]:
        name, (prose, arguments) = self.names[found], _docstring(found)
        yield f"### {_heading(name)}"
        if _is_called(found):
            yield f"`{found.__name__}{_signature(found)}`"
            yield prose
            first = self.described.setdefault(arguments, name) if arguments else name
            yield arguments if first == name else f"Its arguments are those of {_link(first)}."
        else:
            yield prose
        if not inspect.isclass(found):
            return
        parent = next((base for base in found.__mro__[1:] if base in self.names), None)
        if members := "\n".join(_members(found, parent)):
            yield f"It adds to {_link(self.names[parent])}:" if parent else "It has:"
            yield members
        elif parent:
            yield f"It has the methods of {_link(self.names[parent])}."


def _heading(name: str) -> str:
    """Anchors ignore case, and `explain.summary` gives an `explain.Summary`."""
    return f"class {name}" if name.rpartition(".")[2][0].isupper() else name


def _link(name: str) -> str:
    return f"[`{name}`](#{_heading(name).lower().replace('.', '').replace(' ', '-')})"


def _is_called(found: Any) -> bool:
    """Results, errors and abstract models are not built by users."""
    if not inspect.isclass(found):
        return True
    is_model = issubclass(found, Trainable) and not inspect.isabstract(found)
    return is_model or ("Args:" in (found.__doc__ or "") and not inspect.isabstract(found))


def _members(kind: type, parent: type | None) -> Iterator[str]:
    if not _is_called(kind) and not issubclass(kind, Trainable):
        yield from _fields(kind)
    own = [base for base in kind.__mro__ if base.__module__.startswith("liftwood.")]
    for name in sorted({name for base in own for name in vars(base)} - {*_OF_EVERY_RESULT}):
        member = inspect.getattr_static(kind, name)
        if name.startswith("_") or (parent and inspect.getattr_static(parent, name, 0) is member):
            continue
        is_property = isinstance(member, property | cached_property)
        if is_property or inspect.isfunction(member):
            text = "\n".join(_docstring(member, f"{kind.__name__}.{name}"))
            call = "" if is_property else _signature(member)
            yield f"- `{name}{call}`: {indent(text, '  ').strip()}"


def _fields(kind: type) -> Iterator[str]:
    """With the `#:` comments above them."""
    names = kind.__dataclass_fields__ if is_dataclass(kind) else getattr(kind, "_fields", ())
    pairs = re.findall(r"((?: +#: .*\n)+) +(\w+):", inspect.getsource(kind))
    notes = {name: _one_line(note.replace("#:", "")) for note, name in pairs}
    yield from (f"- `{name}`: {note}" for name, note in notes.items() if name[0] != "_")
    if plain := [f"`{name}`" for name in names if name not in notes and name[0] != "_"]:
        yield f"- The field{'s' * (len(plain) > 1)} {', '.join(plain)}."


def _signature(function: Any) -> str:
    """Without types, which editors show, and which would fill the page."""
    signature = inspect.signature(function)
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for name, parameter in signature.parameters.items()
        if name != "self" and not name.startswith("_")
    ]
    return str(signature.replace(parameters=parameters, return_annotation=signature.empty))


def _docstring(found: Any, name: str = "") -> tuple[str, str]:
    """The prose, and a list of the arguments. Python versions differ in how they indent both."""
    name, text = name or found.__name__, found.__doc__ or ""
    # A dataclass without a docstring makes one up from its signature.
    if not text or text.startswith(f"{name}("):
        raise ValueError(f"{name} is public, so it needs a docstring.")
    text, _, result = text.partition("Returns:\n")
    prose, _, listed = text.partition("Args:\n")
    paragraphs = filter(None, map(_one_line, re.split(r"\n\s*\n", f"{prose}\n\n{result}")))
    arguments = [
        f"- `{names}`: {_one_line(meaning)}"
        for names, meaning in re.findall(r"(?m)^(\w[\w, ]*):(.*(?:\n .*)*)", dedent(listed))
        # Models that share a docstring may not share every argument.
        if names.split(",")[0] in inspect.signature(found).parameters
    ]
    return "\n\n".join(paragraphs), "\n".join(arguments)


def _one_line(text: str) -> str:
    return " ".join(text.split())


if __name__ == "__main__":
    PAGE.write_text(Page().text(), encoding="utf-8")

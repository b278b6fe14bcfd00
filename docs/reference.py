"""Writes the reference pages that follow from the code: `python -m docs.reference`.

Each page keeps its own text above the marker; what lies below it is replaced.
"""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import click

import atlaspress
from atlaspress.cli import main
from atlaspress.conversion.recipe import Recipe
from atlaspress.conversion.settings import Settings

MARKER = "<!-- What follows is written by `make reference`. -->\n"
DOCS = Path(__file__).parent


def pages() -> dict[Path, str]:
    """Each reference page as it should be."""
    made = {
        "recipe.md": _tables(Recipe, ""),
        "commands.md": _commands(main, "atlaspress"),
        "python.md": _functions(),
    }
    return {
        DOCS / name: (DOCS / name).read_text("utf-8").partition(MARKER)[0] + MARKER + "".join(parts)
        for name, parts in made.items()
    }


def _tables(model: type[Settings], path: str) -> Iterator[str]:
    yield f"\n## {f'`[{path}]`' if path else 'The top of the file'}\n\n"
    yield "| Key | Default | Meaning |\n|---|---|---|\n"
    inner = []
    for name, field in model.model_fields.items():
        key, kinds = field.alias or name, list(_kinds(field.annotation))
        tables = [k for k in kinds if inspect.isclass(k) and issubclass(k, Settings)]
        place = f"{path}.{key}".lstrip(".")
        if get_origin(field.annotation) is dict:
            place += ".NAME"
        elif get_origin(field.annotation) in (tuple, list):
            place = f"[{place}]"
        inner += [(table, place) for table in tables]
        if tables and not field.description:
            continue
        if not field.description:
            raise ValueError(f"The recipe key '{key}' of [{path}] has no description.")
        choices = [f'`"{c}"`' for k in kinds if get_origin(k) is Literal for c in get_args(k)]
        unsaid = any(choice.strip('`"') not in field.description for choice in choices)
        meaning = field.description + (f" One of {', '.join(choices)}." if unsaid else "")
        default = "required" if field.is_required() else _toml(field.default)
        yield f"| `{key}` | {default} | {meaning.replace('|', '/')} |\n"
    for table, place in inner:
        yield from _tables(table, place)


def _kinds(annotation: Any) -> Iterator[Any]:
    yield annotation
    for argument in get_args(annotation):
        yield from _kinds(argument)


def _toml(value: object) -> str:
    if isinstance(value, bool | int | float):
        return f"`{str(value).lower()}`"
    return f'`"{value}"`' if value and isinstance(value, str) else ""


def _commands(
    command: click.Command, name: str, parent: click.Context | None = None
) -> Iterator[str]:
    # A command keeps the help option of its first context, so this one is made as a real one is.
    context = click.Context(command, parent, name, terminal_width=96, **command.context_settings)
    if isinstance(command, click.Group):
        for child in command.list_commands(context):
            yield from _commands(command.get_command(context, child) or command, child, context)
    else:
        yield f"\n## `{context.command_path}`\n\n```text\n{command.get_help(context)}\n```\n"


def _functions() -> Iterator[str]:
    for name in sorted(atlaspress.__all__, key=str.lower):
        value = getattr(atlaspress, name)
        yield f"\n### `{name}{_signature(value)}`\n\n{inspect.getdoc(value)}\n"
        members = vars(value).items() if inspect.isclass(value) else ()
        for member, method in members:
            if not member.startswith("_") and inspect.isfunction(method) and method.__doc__:
                summary = " ".join(method.__doc__.split())
                yield f"\n- `{member}{_signature(method)}`: {summary}\n"


def _signature(value: Any) -> str:
    if inspect.isclass(value):
        return ""
    parameters = inspect.signature(value).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    return re.sub(r"<function .*? at \w+>", "…", str(inspect.Signature(bare)))


if __name__ == "__main__":
    for page, text in pages().items():
        page.write_text(text, "utf-8")

"""The `atlaspress` command: finds the subcommands and turns errors into messages."""

import atexit
import gc
import importlib
import os
import pkgutil
from typing import Any

import click

from atlaspress import commands
from atlaspress.atlas.errors import AtlaspressError, suggestion

_HEADINGS = {
    "Make an atlas": "demo init build serve",
    "Share it": "export upload check qr link render",
    "Measure": "measure points",
    "Find structures, and stain digitally": (
        "train predict suggest fit evaluate-stain import-model import-stain"
    ),
    "Look after a server": "token reviewer backup restore",
}


class Commands(click.Group):
    """Loads only the command that is asked for, so that each starts quickly."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        modules = pkgutil.iter_modules(commands.__path__)
        return sorted(m.name.replace("_", "-") for m in modules if not m.name.startswith("_"))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        module = importlib.import_module(f"{commands.__name__}.{cmd_name.replace('-', '_')}")
        command: click.Command = module.command
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        known = self.list_commands(ctx)
        if args[0] not in known and not ctx.resilient_parsing:
            ctx.fail(f"There is no command '{args[0]}'. {suggestion(args[0], known)}")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, names in _HEADINGS.items():
            found = ((name, self.get_command(ctx, name)) for name in names.split())
            with formatter.section(heading):
                formatter.write_dl([(f"{n:14}", c.get_short_help_str(200)) for n, c in found if c])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (AtlaspressError, OSError) as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(2)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="atlaspress")
def main() -> None:
    """Turn tissue sections into a 3D atlas on the web.

    \b
    Example:
      atlaspress init scans --pixel-size 2um --spacing 20um
      atlaspress build -o my-atlas
      atlaspress serve my-atlas
    """
    # pydantic would search every installed package for plugins, some of which send telemetry.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    # Each of OpenBLAS's threads would spin for a tenth of a second, while the workers start.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
    gc.set_threshold(20_000)  # at Python 3.11's 700, a sixth of an import is a search for garbage
    atexit.register(gc.freeze)  # spares the exit a last search for garbage in every library

"""The `atlaspress` command: finds the subcommands and turns errors into messages."""

import atexit
import gc
import importlib
import pkgutil
from typing import Any

import click

from atlaspress import commands
from atlaspress.atlas.errors import AtlaspressError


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
    atexit.register(gc.freeze)  # spares the exit a last search for garbage in every library

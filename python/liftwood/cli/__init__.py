"""The `liftwood` command. Each subcommand is a thin call into the library."""

import re
import warnings
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules

import click

from liftwood.cli import commands
from liftwood.engine._core import __version__
from liftwood.errors import LiftwoodError, LiftwoodWarning

_BAD_INPUT = 2
_INTERRUPTED = 130


class _Commands(click.Group):
    """Imports only the command that is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name.replace("_", "-") for module in iter_modules(commands.__path__)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in self.list_commands(ctx):
            name = cmd_name.replace("-", "_")
            self.add_command(getattr(import_module(f"{commands.__name__}.{name}"), name))
        return self.commands.get(cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, _summary(name)) for name in self.list_commands(ctx)])


def _summary(command: str) -> str:
    """Read from the source, since importing every command would double the wait for --help."""
    name = command.replace("-", "_")
    source = Path(commands.__path__[0], f"{name}.py").read_text(encoding="utf-8")
    found = re.search(rf'(?ms)^def {name}\(.*?"""(.*?)(?:"""|$)', source)
    return found[1] if found else ""


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def liftwood() -> None:
    """Find out from an experiment whom to treat, and with which offer."""


def main(args: Sequence[str] | None = None) -> int:
    said: set[str] = set()
    liftwood.commands.clear()

    def show_warning(message: object, *_: object, **__: object) -> None:
        # Fitting twice, to judge and then for good, would say everything twice.
        if str(message) not in said:
            said.add(str(message))
            click.echo(f"Warning: {message}", err=True)

    try:
        with warnings.catch_warnings(action="always", category=LiftwoodWarning):
            warnings.showwarning = show_warning
            # On Windows click would expand a glob that `scan` is meant to get.
            code = liftwood.main(args, "liftwood", standalone_mode=False, windows_expand_args=False)
    except LiftwoodError as error:
        click.echo(f"Error: {_with_flags(str(error))}", err=True)
        return _BAD_INPUT
    except click.ClickException as error:
        error.show()
        return _BAD_INPUT
    except (click.Abort, KeyboardInterrupt):
        click.echo("Interrupted.", err=True)
        return _INTERRUPTED
    return code or 0


def _with_flags(message: str) -> str:
    """The library names its Python arguments, so say which flags stand for them."""
    flags = {flag for command in liftwood.commands.values() for flag in _flags(command)}
    named = dict.fromkeys("--" + name.replace("_", "-") for name in re.findall(r"(\w+)=", message))
    missing = [flag for flag in named if flag in flags and flag not in message]
    return f"{message} (As flags: {', '.join(missing)}.)" if missing else message


def _flags(command: click.Command) -> list[str]:
    if isinstance(command, click.Group):
        return [flag for inner in command.commands.values() for flag in _flags(inner)]
    return [flag for param in command.params for flag in param.opts]

"""What `stereo-depth` and `stereo-train` share: subcommands, a few options, progress, and one line for a failure."""

import re
import sys
from collections.abc import Callable, Container, Iterable
from importlib import import_module
from typing import Annotated

import typer

from stereo_depth_ros.errors import SettingsError, StereoError

RangeOption = Annotated[
    int | None,
    typer.Option("--disparity-range", "--range", min=1, help="Disparities searched; by default a fifth of the width."),
]
OverwriteOption = Annotated[bool, typer.Option("--overwrite", help="Replace earlier results.")]


def gather(package: str, commands: Iterable[str], summary: str, open_ended: Container[str] = ()) -> typer.Typer:
    """Each command is `<package>.<name>:command`. The `open_ended` ones accept arguments that they do not know."""
    app = typer.Typer(
        help=summary,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in commands:
        settings = dict.fromkeys(("allow_extra_args", "ignore_unknown_options"), name in open_ended)
        app.command(name, context_settings=settings)(import_module(f"{package}.{name}").command)
    return app


def run(app: typer.Typer, name: str) -> None:
    """A failure that the user can fix becomes one line, and exit status 1."""
    try:
        app(prog_name=name)
    except (StereoError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)


def parse_size(text: str) -> tuple[int, int]:
    """Width and height from `640x480`."""
    found = re.fullmatch(r"\s*([1-9]\d{0,5})\s*[xX×]\s*([1-9]\d{0,5})\s*", text)
    if not found:
        raise SettingsError(f"A size is written as WIDTHxHEIGHT, such as 640x480, not {text!r}.")
    return int(found[1]), int(found[2])


def log(message: str) -> None:
    """Progress goes to standard error as plain text, which leaves standard output to the result."""
    print(message, file=sys.stderr)


def once(log: Callable[[str], None]) -> Callable[[str], None]:
    """A log that passes each message on the first time only."""
    seen: set[str] = set()

    def write(message: str) -> None:
        if message not in seen and len(seen) < 100:
            seen.add(message)
            log(message)

    return write

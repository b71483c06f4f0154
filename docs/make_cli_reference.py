"""Print docs/cli.md from the commands' own help. `make docs` runs this."""

import click

from relnet.cli.commands import main


def reference() -> str:
    """Return the page: the program's help, and then each command's."""
    root = click.Context(main, info_name="relnet", terminal_width=100, **main.context_settings)
    sections = ["# Command line\n\nGenerated from `--help` by `make docs`.\n", _section(root)]
    for name, command in main.commands.items():
        sections.append(_section(click.Context(command, info_name=name, parent=root)))
    return "\n".join(sections)


def _section(context: click.Context) -> str:
    return f"## {context.command_path}\n\n```text\n{context.get_help()}\n```\n"


if __name__ == "__main__":
    print(reference(), end="")

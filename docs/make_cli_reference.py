"""Print docs/cli.md from the commands' own help. `make docs` runs this."""

import click

from relnet.cli.commands import main


def reference() -> str:
    root = click.Context(main, info_name="relnet", terminal_width=100, **main.context_settings)
    contexts = [root]
    contexts += [click.Context(c, info_name=name, parent=root) for name, c in main.commands.items()]
    sections = [f"## {c.command_path}\n\n```text\n{c.get_help()}\n```\n" for c in contexts]
    return "\n".join(["# Command line\n\nGenerated from `--help` by `make docs`.\n", *sections])


if __name__ == "__main__":
    print(reference(), end="")

"""The commands' flags, made from the declarations of the verbs' options."""

import re
from collections.abc import Callable
from typing import Any

import click

from relnet.declarations import Option
from relnet.errors import flag_name
from relnet.verbs.options import options_of

Command = Callable[..., None]

json_flag = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")


def verb_flags(command: Command) -> Command:
    """Give a command the database argument, and the flags of the verb of the same name."""
    # Click lists parameters in the reverse of the order in which they are added.
    for option in reversed(options_of(command.__name__)):
        if option.about.flag != "none":
            command = _flag(option)(command)
    return click.argument("database", required=False, metavar="[DB]")(command)


def _flag(option: Option) -> Callable[[Command], Command]:
    names = [flag_name(option.keyword)]
    if option.keyword == "label":
        names.append("--label")
    return click.option(
        *names, option.keyword, metavar=option.about.metavar, help=_help(option), **_parsing(option)
    )


def _help(option: Option) -> str:
    text = re.sub(r"`(\w+)`", lambda match: flag_name(match[1]), option.about.help)
    if option.about.flag == "repeated":
        text += " Repeatable."
    default = option.about.flag_default or option.default_text
    if default:
        text += f" [default: {default}]"
    return text


def _parsing(option: Option) -> dict[str, Any]:
    """Return the arguments that tell Click how to read the flag's value."""
    if option.types == (bool,):
        return {"is_flag": True}
    if option.about.flag == "optional value":
        return {"is_flag": False, "flag_value": "", "callback": _true_if_empty}
    if option.about.flag == "repeated":
        return {"type": _value_type(option), "multiple": True}
    return {"type": _value_type(option), "default": option.about.flag_default}


def _value_type(option: Option) -> Any:
    if option.choices:
        return click.Choice(option.choices, case_sensitive=False)
    if option.types in ((int,), (float,)):
        return option.types[0]
    return str


def _true_if_empty(context: click.Context, flag: click.Parameter, value: str | None) -> Any:
    return True if value == "" else value

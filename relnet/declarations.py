"""How an option is declared, and how signatures and docstrings follow from the declaration.

An option is a field of `relnet.settings.Settings` if the TOML file can hold it, and otherwise of
`relnet.verbs.options.Options`. The field gives its name, type and default, and `About` the rest:

    depth: Annotated[int | None, About("Follow up to this many links.", "N")] = None

That makes the flag, the key in the TOML file, the keyword of the verbs and of the estimators, and
the entry in their docstrings. This is the only module that reads annotations or sets signatures.
"""

import inspect
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from relnet.errors import RelnetError, suggest

Verb = Literal["inspect", "fit", "evaluate", "predict", "explain", "report", "estimator"]

TASK_VERBS: tuple[Verb, ...] = ("inspect", "fit", "evaluate")
TASK_VERBS_AND_ESTIMATORS: tuple[Verb, ...] = (*TASK_VERBS, "estimator")

DOCSTRING_WIDTH = 88


@dataclass(frozen=True)
class About:
    """The part of an option's declaration that its name, type and default do not give.

    Attributes
    ----------
    help
        What the option does. Another option is named by its keyword in backticks, which the
        command line shows as the flag.
    metavar
        What stands for the value in the command line's help.
    verbs
        The verbs that take the option. "estimator" stands for both scikit-learn estimators.
    keyword
        The option's name, where verbs use one name for options of different meaning.
    flag
        Whether the flag is given once, may be repeated, may lack its value, or does not exist.
    flag_default
        The command line's default, where it is not Python's.
    default_text
        What happens without the option, where its default is None.
    type_text
        The type in a docstring, where the annotation would not tell the user what to pass.
    is_positional
        Whether Python also takes the option by position.
    adds_to_file
        Whether the given values are added to those of the TOML file, instead of replacing them.
    """

    help: str
    metavar: str | None = None
    verbs: tuple[Verb, ...] = TASK_VERBS_AND_ESTIMATORS
    keyword: str | None = None
    flag: Literal["once", "repeated", "optional value", "none"] = "once"
    flag_default: str | None = None
    default_text: str | None = None
    type_text: str | None = None
    is_positional: bool = False
    adds_to_file: bool = False


@dataclass(frozen=True)
class Option:
    """One option, as read from its declaration."""

    field: str
    types: tuple[Any, ...]  # The alternatives of its annotation, without None.
    default: Any
    about: About
    is_setting: bool  # Whether the TOML file can hold it.

    @property
    def keyword(self) -> str:
        """Return the option's name in Python."""
        return self.about.keyword or self.field

    @property
    def choices(self) -> tuple[str, ...]:
        """Return the values that the option is limited to, if it is."""
        if get_origin(self.types[0]) is Literal:
            return get_args(self.types[0])
        return ()

    @property
    def default_text(self) -> str | None:
        """Return the default as help shows it, or None if there is nothing to tell."""
        if self.default is False or self.default in (None, [], {}):
            return self.about.default_text
        return str(self.default)


def declared_options(declaration: type, *, are_settings: bool) -> list[Option]:
    """Return an option for each field of a class that is annotated with `About`."""
    defaults = declaration()
    options = []
    annotations: dict[str, Any] = inspect.get_annotations(declaration)
    for field, annotation in annotations.items():
        if get_origin(annotation) is Annotated:
            field_type, *_constraints, about = get_args(annotation)
            default = getattr(defaults, field)
            options.append(Option(field, _alternatives(field_type), default, about, are_settings))
    return options


def set_signature(function: Callable[..., Any], options: Sequence[Option]) -> None:
    """Make `help` and `inspect.signature` show the options as the function's parameters."""
    written = inspect.signature(function)
    parameters = []
    if "self" in written.parameters:
        parameters.append(written.parameters["self"])
    for option in _positional_first(options):
        kind: Any = inspect.Parameter.KEYWORD_ONLY
        if option.about.is_positional:
            kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        # A setting defaults to None, or else its default would win over the TOML file.
        default = None if option.is_setting else option.default
        parameters.append(inspect.Parameter(option.keyword, kind, default=default))
    function.__signature__ = written.replace(parameters=parameters)  # type: ignore[attr-defined]
    function.__annotations__ = {"return": written.return_annotation}


def bind_arguments(
    name: str, function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> dict[str, Any]:
    """Return every parameter's value in a call of `function`, which errors refer to as `name`."""
    signature = inspect.signature(function)
    for keyword in kwargs:
        if keyword not in signature.parameters:
            suggestion = suggest(keyword, signature.parameters)
            raise RelnetError(f"{name} has no keyword '{keyword}'. {suggestion}")
    bound = signature.bind(*args, **kwargs)
    bound.apply_defaults()
    return bound.arguments


def document_parameters(documented: Any, options: Sequence[Option]) -> None:
    """Replace `{parameters}` in the docstring of a function or class with the options."""
    if documented.__doc__ is None:  # `python -OO` strips docstrings.
        return
    entries = "\n".join(_docstring_entry(option) for option in _positional_first(options))
    documented.__doc__ = inspect.cleandoc(documented.__doc__).replace("{parameters}", entries)


def _alternatives(annotation: Any) -> tuple[Any, ...]:
    """Return the members of a union, without None and without constraints."""
    if get_origin(annotation) is Annotated:
        return _alternatives(get_args(annotation)[0])
    if get_origin(annotation) not in (Union, UnionType):
        return (annotation,)
    alternatives: list[Any] = []
    for member in get_args(annotation):
        if member is not NoneType:
            alternatives += _alternatives(member)
    return tuple(alternatives)


def _positional_first(options: Sequence[Option]) -> list[Option]:
    return sorted(options, key=lambda option: not option.about.is_positional)


def _docstring_entry(option: Option) -> str:
    default = f"default: {option.default_text}" if option.default_text else "optional"
    indent = " " * 4
    text = textwrap.fill(
        option.about.help, DOCSTRING_WIDTH, initial_indent=indent, subsequent_indent=indent
    )
    return f"{option.keyword} : {_type_text(option)}, {default}\n{text}"


def _type_text(option: Option) -> str:
    if option.about.type_text:
        return option.about.type_text
    if option.choices:
        return "{" + ", ".join(map(repr, option.choices)) + "}"
    return " or ".join(alternative.__name__ for alternative in option.types)

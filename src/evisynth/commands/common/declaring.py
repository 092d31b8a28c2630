"""How an option is declared, once, as a field of an `Options` class.

The command line, the Python signature, both kinds of help, provenance and frozen analyses are all
derived from the declaration. Modules of options import nothing heavy, so that `--help` is quick.
"""

import inspect
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from types import UnionType
from typing import Any, ClassVar, Literal, Self, Union, dataclass_transform, get_args, get_origin

from evisynth.core.errors import EvisynthError, one_of
from evisynth.core.notes import flag
from evisynth.core.progress import Stages, silent_stages

REQUIRED: Any = inspect.Parameter.empty
_MAPPINGS = {"Mapping", "Assignments", "Sds", "Components"}
_FRACTIONS = {"float", "Printed", "Density", "Sds"}

# Each command's options, by its name on the command line.
COMMANDS: dict[str, type["Options"]] = {}


@dataclass(frozen=True)
class Option:
    """One declaration. Its type and choices are those of the field's annotation."""

    help: str
    default: Any = REQUIRED
    otherwise: str = ""  # what happens without it, where the default is None
    metavar: str | None = None
    repeatable: bool = False
    kw_only: bool = True  # in Python
    is_argument: bool = False  # positional on the command line too
    recorded: bool = True  # in provenance: it can change the result
    frozen: bool = True  # a frozen analysis supplies it, if it is also recorded
    writes: tuple[str, ...] = ()  # its value is an output file with one of these endings
    name: str = ""
    annotation: Any = str

    @property
    def types(self) -> tuple[Any, ...]:
        is_union = get_origin(self.annotation) in (Union, UnionType)
        return get_args(self.annotation) if is_union else (self.annotation,)

    @property
    def choices(self) -> tuple[str, ...]:
        return get_args(self.types[0]) if get_origin(self.types[0]) is Literal else ()

    @property
    def is_pair(self) -> bool:
        return get_origin(self.types[0]) is tuple

    @cached_property
    def _type_names(self) -> set[str]:
        """As written, since an alias may name a type that is too slow to import."""
        return set(re.findall(r"\w+", str(self.annotation)))

    def checked(self, value: Any) -> Any:
        """A value as NumPy, pandas, polars or R hands it over, as the declared type."""
        names = self._type_names
        if hasattr(value, "to_pandas"):
            value = value.to_pandas()
        if hasattr(value, "tolist"):  # arrays and their scalars; a Series has labels too
            labels = list(value.keys()) if hasattr(value, "keys") and names & _MAPPINGS else []
            value = value.tolist()
            if labels and all(isinstance(label, str) for label in labels):
                return dict(zip(labels, value, strict=True))
            if isinstance(value, list) and len(value) == 1 and not self.is_pair:
                value = value[0]
        if self.choices:
            return choice(value, flag(self.name), self.choices)
        if type(value) in (list, tuple) and not names & {"bool", "Iterable"}:  # not long samples
            return type(value)(map(self.checked, value))
        if self.annotation is bool and value not in (False, True):
            raise EvisynthError(f"{flag(self.name)} is true or false, not {value!r}.")
        if isinstance(value, float) and not names & _FRACTIONS:
            if not value.is_integer() and "int" in names:
                raise EvisynthError(f"{flag(self.name)} is a whole number, not {value:g}.")
            return int(value) if value.is_integer() else value
        return bool(value) if self.annotation is bool else value

    @property
    def described(self) -> str:
        """The help with the default."""
        has_default = self.default is not REQUIRED and self.default
        default = self.otherwise or (self.default if has_default else "")
        return f"{self.help}  [default: {default}]" if default else self.help

    def words(self, value: Any) -> Iterator[str]:
        """A value, as plain data, as it would be typed."""
        if isinstance(value, dict):
            value = [f"{key}={item}" for key, item in value.items()]
        is_one_pair = self.is_pair and not isinstance(value[0], list)
        several = self.repeatable and isinstance(value, list) and not is_one_pair
        for item in value if several else [value]:
            yield flag(self.name)
            if self.is_pair:
                yield from map(str, item)
            elif item is not True:
                yield ",".join(map(str, item)) if isinstance(item, list) else str(item)


def option(help: str, *, default: Any = REQUIRED, kw_only: bool = True, **more: Any) -> Any:
    """Declares a field. `more` sets the other attributes of `Option`."""
    return Option(help, default, kw_only=kw_only, **more)


def argument(help: str, *, default: Any = REQUIRED, kw_only: Literal[False], **more: Any) -> Any:
    """Declares a positional field. Editors see that only if `kw_only` is spelt out."""
    return Option(help, default, kw_only=kw_only, is_argument=True, recorded=False, **more)


@dataclass_transform(kw_only_default=True, frozen_default=True, field_specifiers=(option, argument))
class _Declared:
    """Tells type checkers and editors to read the fields as a signature."""


class Options(_Declared):
    """Values for the declared options. `name in options` asks whether one was given."""

    declared: ClassVar[dict[str, Option]] = {}
    function: ClassVar[str]  # the command's name in Python
    saves: ClassVar[Sequence[str]]  # which of --plot and --table the command line adds
    progress: Stages = staticmethod(silent_stages)  # no option, but it travels with them

    def __init_subclass__(
        cls, command: str = "", function: str = "", saves: Sequence[str] = ()
    ) -> None:
        own = {
            name: replace(found, name=name, annotation=annotation)
            for name, annotation in inspect.get_annotations(cls).items()
            if isinstance(found := vars(cls).get(name), Option)
        }
        for name, found in own.items():
            setattr(cls, name, found.default)
        inherited: dict[str, Option] = {}
        for base in cls.__bases__:
            inherited |= getattr(base, "declared", {})
        everything = inherited | own
        positional = {name: found for name, found in everything.items() if not found.kw_only}
        cls.declared = positional | own | everything
        if command:
            cls.function, cls.saves = function or "_".join(reversed(command.split())), saves
            COMMANDS[command] = cls

    def __init__(self, /, progress: Stages = silent_stages, **values: Any) -> None:
        if unknown := values.keys() - self.declared.keys():
            raise _unknown(sorted(unknown), sorted(self.declared))
        vars(self)["progress"] = progress
        for name, value in values.items():
            if value is not None:
                vars(self)[name] = self.declared[name].checked(value)

    def __contains__(self, name: str) -> bool:
        return _is_set(vars(self).get(name))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.given()})"

    def given(self) -> dict[str, Any]:
        """The options that were given, without the arguments."""
        names = {name for name, option in self.declared.items() if not option.is_argument}
        return given(**{name: value for name, value in vars(self).items() if name in names})

    def recorded(self) -> dict[str, Any]:
        """Those of them that can change the result."""
        return {name: value for name, value in self.given().items() if self.declared[name].recorded}

    def only[O: Options](self, kind: type[O]) -> O:
        """Those of them that another class declares too."""
        shared = {name: value for name, value in self.given().items() if name in kind.declared}
        return kind(progress=self.progress, **shared)

    def changed(self, **changes: Any) -> Self:
        """None restores a default."""
        return type(self)(**vars(self) | changes)


def _unknown(names: list[str], known: list[str]) -> EvisynthError:
    from difflib import get_close_matches

    close = get_close_matches(names[0], known, 1, 0.8)
    remedy = f"Did you mean {one_of(close)}?" if close else f"Choose from {one_of(known, 80)}."
    return EvisynthError(f"Unknown option {one_of(names)}.", remedy)


def _is_set(value: object) -> bool:
    return value is not None and value is not False and not (isinstance(value, tuple) and not value)


def given(**values: Any) -> dict[str, Any]:
    """The values that are set."""
    return {name: value for name, value in values.items() if _is_set(value)}


def listed(value: Any) -> list[Any]:
    """An option that may be given once or several times."""
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple) else [value]


def choice(value: object, option: str, allowed: Sequence[str]) -> str:
    """One of a few words, whatever its letter case."""
    word = str(value).strip().lower().replace("_", "-")
    if word not in allowed:
        raise EvisynthError(f"{option} '{value}' is not known.", f"Choose from {one_of(allowed)}.")
    return word

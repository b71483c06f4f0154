"""A column of categories as an input, and a row's own key as one."""

from dataclasses import dataclass

from relnet.inputs.base import CategoricalInput


@dataclass(frozen=True)
class Category(CategoricalInput):
    """The value of a column. NULL is a value like any other."""

    kind = "category"


@dataclass(frozen=True)
class Identity(CategoricalInput):
    """Which row this is, for a table whose rows are each shared by many others."""

    kind = "identity"

    @property
    def source(self) -> str:
        return self.table

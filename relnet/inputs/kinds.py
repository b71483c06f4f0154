"""Every kind of input, under the name that model files know it by."""

from relnet.inputs.base import Exists, Input
from relnet.inputs.categories import Category, Identity
from relnet.inputs.dates import Age, Calendar, Date
from relnet.inputs.lists import ListedNumber, Tags
from relnet.inputs.numbers import Number
from relnet.inputs.sets import LaterRows, SetAge, SetSize, Summary
from relnet.inputs.words import Words

_CLASSES: tuple[type[Input], ...] = (
    Exists,
    Number,
    Date,
    Age,
    Calendar,
    Category,
    Identity,
    Words,
    Tags,
    ListedNumber,
    LaterRows,
    SetSize,
    SetAge,
    Summary,
)
INPUT_KINDS = {input_class.kind: input_class for input_class in _CLASSES}

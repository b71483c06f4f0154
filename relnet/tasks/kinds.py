"""Every kind of task, under the name that users and model files know it by."""

from relnet.tasks.classification import Binary, Multiclass
from relnet.tasks.regression import Regression
from relnet.tasks.task import Task

_CLASSES: tuple[type[Task], ...] = (Binary, Multiclass, Regression)
TASK_KINDS: dict[str, type[Task]] = {task_class.kind: task_class for task_class in _CLASSES}

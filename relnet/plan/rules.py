"""The choices in a plan that depend on the network that will read it."""

from typing import ClassVar

from relnet.plan.tree import LeftOut, Node, Plan


class PlanRules:
    """These are the rules of the default network. Other architectures override some of them."""

    has_summaries: ClassVar[bool] = True
    reads_text: ClassVar[bool] = True
    max_one_hot_values: ClassVar[float] = 24

    def limit_depth(self, root: Node) -> tuple[Node, list[LeftOut]]:
        """Cut a tree whose depth the user has left open down to what the network can learn."""
        return root, []

    def restrict(self, plan: Plan) -> tuple[Plan, list[LeftOut]]:
        """Drop the nodes and columns that the network cannot read, before inputs are chosen."""
        return plan, []

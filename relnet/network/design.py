"""The choices that fix a network's shape. Frozen into the model file, with the plan."""

from dataclasses import dataclass

from relnet.settings import CellName, NetworkName


@dataclass(frozen=True)
class Design:
    network: NetworkName
    cell: CellName | None
    outputs: int
    has_shortcut: bool  # from the inputs beside the target's row straight to the outputs
    set_width: int
    head_width: int
    embedding_width: int  # 0 makes every category one-hot
    ramps: dict[str, int]  # for each number, by node
    max_rows: int  # see `Walker`
    latest: dict[str, int]
    set_gain: float  # multiplies what a set hands to its owner

    @property
    def is_recurrent(self) -> bool:
        return self.cell is not None

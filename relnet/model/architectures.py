"""Every architecture, under the name that users and model files know it by."""

from relnet.papers.architectures import PAPER_ARCHITECTURES
from relnet.settings import Settings
from relnet.training.architecture import Architecture

_CLASSES: tuple[type[Architecture], ...] = (Architecture, *PAPER_ARCHITECTURES)
ARCHITECTURES: dict[str, type[Architecture]] = {
    architecture.name: architecture for architecture in _CLASSES
}


def architecture_for(settings: Settings) -> Architecture:
    """Return the architecture that the settings ask for."""
    return ARCHITECTURES[settings.network].from_settings(settings)

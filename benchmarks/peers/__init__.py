"""Drivers for the other tools. Each runs in an environment of its own, from `requirements/`."""

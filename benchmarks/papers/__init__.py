"""The two papers' experiments. Run them with `make reproduce`."""

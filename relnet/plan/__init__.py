"""Stage 3: the tree of link paths from the target, and what each node may see."""

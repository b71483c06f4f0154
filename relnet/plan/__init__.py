"""Stage 4: the tree of link paths from the target, and the inputs of each of its nodes."""

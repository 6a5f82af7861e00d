"""OS-DRE itself: frames, paths, objectives and the network."""

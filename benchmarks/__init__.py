"""skinseg against its peers: `make bench`. This folder is not installed."""

"""`make bench` races skinseg against its peers. This folder is not installed."""

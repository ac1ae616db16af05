# The most accurate recipe known within 30 minutes on two CPU cores. So far that is bcp_lite itself:
# docs/results.md lists the larger and longer ones that lost to it on val.
_BASE_: bcp_lite.yaml
OUTPUT_DIR: output/bcp_best

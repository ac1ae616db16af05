# bcp_lite with more and cheaper steps.
_BASE_: bcp_lite.yaml
MODEL:
  TIMM:
    FROZEN_STRIDE: 4
SOLVER:
  MAX_ITER: 2200
TEST:
  EVAL_PERIOD: 440
OUTPUT_DIR: output/bcp_best

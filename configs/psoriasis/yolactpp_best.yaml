# yolactpp_lite with twice the steps: trains in under 30 minutes on two CPU cores.
_BASE_: yolactpp_lite.yaml
MODEL:
  TIMM:
    FROZEN_STRIDE: 4
SOLVER:
  MAX_ITER: 3600
TEST:
  EVAL_PERIOD: 900
OUTPUT_DIR: output/yolactpp_best

# yolactpp_lite with a larger window and more steps: trains in under 30 minutes on two CPU cores.
_BASE_: yolactpp_lite.yaml
MODEL:
  TIMM:
    FROZEN_STRIDE: 4
INPUT:
  SIZE: 320
SOLVER:
  MAX_ITER: 3600
TEST:
  EVAL_PERIOD: 900
OUTPUT_DIR: output/yolactpp_best

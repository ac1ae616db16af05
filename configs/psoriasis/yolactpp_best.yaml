# yolactpp_lite with twice the steps.
_BASE_: yolactpp_lite.yaml
BCP:
  PRETRAIN_ITERS: 1000
SOLVER:
  MAX_ITER: 4000
OUTPUT_DIR: output/yolactpp_best

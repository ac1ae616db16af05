# yolactpp_lite with twice the steps: trains in about 23 minutes on two CPU cores, or 35 with its teacher.
_BASE_: yolactpp_lite.yaml
BCP:
  PRETRAIN_ITERS: 1400
SOLVER:
  MAX_ITER: 4000
OUTPUT_DIR: output/yolactpp_best

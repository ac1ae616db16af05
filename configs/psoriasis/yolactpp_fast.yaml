# yolactpp_lite in a smaller window: it predicts faster, and a little less well.
_BASE_: yolactpp_lite.yaml
INPUT:
  SIZE: 256
SOLVER:
  MAX_ITER: 3000
OUTPUT_DIR: output/yolactpp_fast

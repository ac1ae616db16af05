# yolactpp_lite in half the window, with a thinner neck. It measures shares as well, and misses more small plaques.
_BASE_: yolactpp_lite.yaml
MODEL:
  YOLACT:
    WIDTH: 48
    PROTO_WIDTHS: (24, 24)
    ANCHOR_SIZES: (7, 14, 28, 56, 112)
INPUT:
  SIZE: 160
SOLVER:
  MAX_ITER: 3000
OUTPUT_DIR: output/yolactpp_fast

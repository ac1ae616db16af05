# The recommended model: trains in under 15 minutes on two CPU cores.
_BASE_: ../Base-Lite.yaml
MODEL:
  META_ARCHITECTURE: YolactPlusPlus
  BACKBONE:
    NAME: build_yolact_fpn_backbone
  YOLACT:
    WIDTH: 64
    BATCH_NORM: True
    PROTO_WIDTHS: (32, 32)
    PROTOTYPES: 16
    ANCHOR_SIZES: (14, 28, 56, 112, 224)
    MASKS_PER_IMAGE: 32
    RESCORE: False
    SEMANTIC_LABELS: True
    LOSS_WEIGHTS:
      SEMANTIC: 12.0
SOLVER:
  MAX_ITER: 1800
TEST:
  EVAL_PERIOD: 600
OUTPUT_DIR: output/yolactpp_lite

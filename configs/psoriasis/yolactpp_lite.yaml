# The recommended model, for a CPU. docs/results.md has its training times.
_BASE_: ../Base-Lite.yaml
MODEL:
  META_ARCHITECTURE: YolactPlusPlus
  BACKBONE:
    NAME: build_yolact_fpn_backbone
  TIMM:
    FROZEN_STRIDE: 4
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
      DETAIL: 2.0
BCP:  # DINOv2 and the student's own first stage make different mistakes, so their mean teaches.
  TEACHER: both
  PRETRAIN_ITERS: 500
  EMA_DECAY: 0.999
  STRONG_VIEW: True
SOLVER:
  MAX_ITER: 2000
TEST:
  EVAL_PERIOD: 0  # Keep the last step: a small val set picks earlier ones by luck, and they mark clear skin.
OUTPUT_DIR: output/yolactpp_lite

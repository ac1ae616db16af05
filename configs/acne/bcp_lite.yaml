# The recommended model for few labels: trains in under 15 minutes on two CPU cores. It uses every label
# that it is given; add BCP.UNLABELLED_DIR, or hide labels with BCP.LABELLED_FRACTION.
_BASE_: ../Base-Acne.yaml
MODEL:
  BACKBONE:
    NAME: build_timm_encoder
  TIMM:
    NAME: resnet18.a1_in1k
    STRIDES: (4, 8, 16)
  SEMANTIC:
    DECODER_WIDTHS: (64, 32)
    DECODER_CONVS: 1
    ALIGN_CORNERS: False
    TEST_FLIPS: True
INPUT:
  SIZE: 128
  AUGMENT:
    SHIFT: 0.1
    ROTATE: 180.0
    ZOOM: (0.7, 1.7)
    BRIGHTNESS: 0.4
    CONTRAST: 0.5
    SATURATION: 0.5
    TINT: 0.12
    BLUR: 1.0
    NOISE: 5.0
BCP:
  PRETRAIN_ITERS: 300
  STRONG_VIEW: True
SOLVER:
  OPTIMIZER: adamw
  IMS_PER_BATCH: 8
  BASE_LR: 0.001
  WEIGHT_DECAY: 0.05
  LR_SCHEDULER_NAME: WarmupCosineLR
  MAX_ITER: 1600
  WARMUP_ITERS: 30
  CHECKPOINT_PERIOD: 100
TEST:
  EVAL_PERIOD: 400
  PIXEL_THRESHOLDS: (0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.6)
OUTPUT_DIR: output/bcp_lite

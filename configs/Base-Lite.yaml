# What the two lite psoriasis recipes share, so that comparing them compares their heads.
_BASE_: Base-Psoriasis.yaml
MODEL:
  TIMM:
    NAME: convnext_atto.d2_in1k
    STRIDES: (4, 8, 16, 32)
INPUT:
  SIZE: 320
  LOOK_AGAIN: True
  AUGMENT:
    QUARTER_TURNS: True
    SHIFT: 0.05
    ROTATE: 20.0
    ZOOM: (0.85, 1.6)
    CLOSE_UPS: 0.22
    FAR_VIEWS: 0.12
    MOSAICS: 0.45
    BACKDROPS: 0.25
    MARKS: 0.2
    BRIGHTNESS: 0.25
    CONTRAST: 0.25
    SATURATION: 0.25
    TINT: 0.07
    BLUR: 1.2
    SHARPEN: 1.5
    NOISE: 8.0
    FULL_UP_TO: 200
SOLVER:
  OPTIMIZER: adamw
  IMS_PER_BATCH: 4
  BASE_LR: 0.002
  ENCODER_LR_FACTOR: 0.2
  WEIGHT_DECAY: 0.05
  LR_SCHEDULER_NAME: WarmupCosineLR
  WARMUP_ITERS: 50
  CHECKPOINT_PERIOD: 100

# What the two lite psoriasis recipes share, so that comparing them compares their heads.
_BASE_: Base-Psoriasis.yaml
MODEL:
  TIMM:
    NAME: mobilenetv4_conv_small.e2400_r224_in1k
    STRIDES: (4, 8, 16, 32)
    DCN_INTERVAL: 3
INPUT:
  SIZE: 384
  AUGMENT:
    SHIFT: 0.05
    ROTATE: 20.0
    ZOOM: (0.8, 1.5)
    CLOSE_UPS: 0.1
    BACKDROPS: 0.3
    BRIGHTNESS: 0.25
    CONTRAST: 0.25
    SATURATION: 0.25
    TINT: 0.06
    BLUR: 1.5
    NOISE: 10.0
SOLVER:
  OPTIMIZER: adamw
  IMS_PER_BATCH: 4
  BASE_LR: 0.002
  ENCODER_LR_FACTOR: 0.5
  WEIGHT_DECAY: 0.05
  LR_SCHEDULER_NAME: WarmupCosineLR
  WARMUP_ITERS: 50
  CHECKPOINT_PERIOD: 100

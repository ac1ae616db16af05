# Lin et al. 2021, Table 1 and section 4.1.
_BASE_: Base-Skin.yaml
MODEL:
  MASK_ON: True
DATASETS:
  TRAIN: ("psoriasis_train",)
  VAL: ("psoriasis_val",)
  TEST: ("psoriasis_test",)
INPUT:
  SIZE: 550
  LOOK_AGAIN: False  # The paper resizes each photo once, and does not train on closer views.
  AUGMENT:
    FLIPS: True
    SHIFT: 0.1
    BRIGHTNESS: 0.25
    CONTRAST: 0.25
    NOISE: 12.0
BCP:  # with BCP.UNLABELLED_DIR, half of each batch's pixels come from unlabelled photos
  GAMMA: 0.0
  PASTE_SHARE: 0.4
SOLVER:
  IMS_PER_BATCH: 12
  BASE_LR: 0.0001
  MOMENTUM: 0.9
  WEIGHT_DECAY: 0.0005  # the paper is silent; this is YOLACT's
  MAX_ITER: 115200  # 36 epochs of 38,400 augmented images
  STEPS: ()
  WARMUP_ITERS: 0
  CHECKPOINT_PERIOD: 1600
TEST:
  EVAL_PERIOD: 3200

# What YOLACT++ and Mask R-CNN share on ResNet-50, so that comparing them compares their heads. The schedule
# is for a small dataset and one GPU; studies/psoriasis_r50.yaml shortens it for a CPU.
_BASE_: Base-Lite.yaml
MODEL:
  TIMM:
    NAME: resnet50.a1_in1k
    FROZEN_STRIDE: 4
INPUT:
  SIZE: 550
  LOOK_AGAIN: False
SOLVER:
  IMS_PER_BATCH: 8
  BASE_LR: 0.0003
  ENCODER_LR_FACTOR: 1.0
  OFFSET_LR_FACTOR: 0.1
  MAX_ITER: 3000
  CHECKPOINT_PERIOD: 250
TEST:
  EVAL_PERIOD: 0

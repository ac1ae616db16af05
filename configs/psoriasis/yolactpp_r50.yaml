# The authors' YOLACT++ on ResNet-50, on a schedule for a small dataset and one GPU.
_BASE_: ../Base-Psoriasis.yaml
MODEL:
  META_ARCHITECTURE: YolactPlusPlus
  BACKBONE:
    NAME: build_yolact_fpn_backbone
  TIMM:
    NAME: resnet50.a1_in1k
    DCN_INTERVAL: 1
SOLVER:
  OPTIMIZER: adamw
  IMS_PER_BATCH: 8
  BASE_LR: 0.0003
  OFFSET_LR_FACTOR: 0.1
  WEIGHT_DECAY: 0.05
  LR_SCHEDULER_NAME: WarmupCosineLR
  MAX_ITER: 3000
  WARMUP_ITERS: 100
  CHECKPOINT_PERIOD: 250
TEST:
  EVAL_PERIOD: 500
OUTPUT_DIR: output/yolactpp_r50

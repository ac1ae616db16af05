# Mask R-CNN with yolactpp_lite's encoder, augmentation and training time.
_BASE_: [../Base-Lite.yaml, ../Base-MaskRCNN.yaml]
MODEL:
  BACKBONE:
    NAME: build_timm_fpn_backbone
  FPN:
    IN_FEATURES: [c2, c3, c4, c5]
    OUT_CHANNELS: 48
    NORM: BN
  ANCHOR_GENERATOR:
    SIZES: [[14, 22], [36, 58], [90, 140], [210, 300]]
  RPN:
    IN_FEATURES: [p3, p4, p5, p6]
    PRE_NMS_TOPK_TRAIN: 300
    POST_NMS_TOPK_TRAIN: 300
  ROI_HEADS:
    BATCH_SIZE_PER_IMAGE: 48
    POSITIVE_FRACTION: 0.33
  ROI_BOX_HEAD:
    FC_DIM: 256
    POOLER_SAMPLING_RATIO: 2
  ROI_MASK_HEAD:
    CONV_DIM: 48
    NUM_CONV: 3
    POOLER_SAMPLING_RATIO: 2
SOLVER:
  MAX_ITER: 1500
TEST:
  EVAL_PERIOD: 500
OUTPUT_DIR: output/mask_rcnn_lite

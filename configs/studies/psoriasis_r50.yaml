# The paper's two models on ResNet-50, for a CPU. Each arm trains for the same time, and anchors shrink with the window.
# These schedules take about 45 minutes of one core each, which is too short for YOLACT++: see docs/results.md.
config: psoriasis/yolactpp_r50.yaml
settings:
  DATASETS.TEST: [psoriasis_test, elsewhere_test, healthy_test]
  INPUT.SIZE: 256
  SOLVER:
    IMS_PER_BATCH: 4
    BASE_LR: 0.001
    ENCODER_LR_FACTOR: 0.3
    LR_SCHEDULER_NAME: WarmupMultiStepLR
    GAMMA: 0.2
    CHECKPOINT_PERIOD: 100
arms:
  mask_rcnn:
    config: psoriasis/mask_rcnn_r50.yaml
    MODEL.FPN.NORM: BN
    MODEL.ANCHOR_GENERATOR.SIZES: [[15], [30], [60], [120], [240]]
    # So small a window holds few distinct boxes, and fewer of them buy more steps.
    MODEL.RPN: {PRE_NMS_TOPK_TRAIN: 500, POST_NMS_TOPK_TRAIN: 300, POST_NMS_TOPK_TEST: 300}
    MODEL.ROI_HEADS.BATCH_SIZE_PER_IMAGE: 48
    SOLVER: {MAX_ITER: 660, STEPS: [500, 610]}
  yolactpp:
    MODEL.YOLACT: {BATCH_NORM: true, ANCHOR_SIZES: [11, 22, 45, 90, 180]}
    SOLVER: {MAX_ITER: 920, STEPS: [700, 850]}
  no_dcn:
    MODEL.YOLACT: {BATCH_NORM: true, ANCHOR_SIZES: [11, 22, 45, 90, 180]}
    MODEL.TIMM.DCN_INTERVAL: 0
    SOLVER: {MAX_ITER: 1060, STEPS: [800, 980]}
    against: yolactpp

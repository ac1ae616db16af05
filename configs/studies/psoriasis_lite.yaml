# The psoriasis paper's experiments for a CPU, on shortened lite recipes. Make the hold-outs first:
# skinseg data split datasets/psoriasis --repeats 3 --out datasets/psoriasis_holdouts
config: psoriasis/yolactpp_lite.yaml
splits: [psoriasis_holdouts_run1, psoriasis_holdouts_run2, psoriasis_holdouts_run3]
robustness: true
settings: {INPUT.SIZE: 256, SOLVER.MAX_ITER: 450, TEST.EVAL_PERIOD: 225}
arms:
  # The same encoder, augmentation and training time.
  mask_rcnn: {config: psoriasis/mask_rcnn_lite.yaml, SOLVER.MAX_ITER: 320, TEST.EVAL_PERIOD: 160}
  yolactpp: {}

  # ConvNeXt has no 3×3 to deform. These two take the same steps.
  no_dcn:
    MODEL.TIMM.NAME: mobilenetv4_conv_small.e2400_r224_in1k
    SOLVER.ENCODER_LR_FACTOR: 0.5
    against: yolactpp
  dcn:
    MODEL.TIMM.NAME: mobilenetv4_conv_small.e2400_r224_in1k
    MODEL.TIMM.DCN_INTERVAL: 1
    SOLVER.ENCODER_LR_FACTOR: 0.5
    SOLVER.OFFSET_LR_FACTOR: 0.1
    against: no_dcn

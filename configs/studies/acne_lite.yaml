# The acne paper's experiments for a CPU, on a shortened bcp_lite. Each arm takes the same steps.
config: acne/bcp_lite.yaml
settings:
  BCP.LABELLED_FRACTION: 0.03
  BCP.PRETRAIN_ITERS: 200
  INPUT.SIZE: 96
  MODEL.SEMANTIC.TEST_FLIPS: false
  SOLVER.IMS_PER_BATCH: 4
  SOLVER.MAX_ITER: 700
  TEST.EVAL_PERIOD: 350
arms:
  labelled_only: {BCP.METHOD: labelled_only}
  mean_teacher: {BCP.METHOD: mean_teacher}
  unimatch: {BCP.METHOD: unimatch}
  original_bcp: {BCP.GAMMA: 0, BCP.MIXED_PRETRAINING: true}
  paper: {}
  plain_pretraining: {BCP.GAMMA: 0, against: original_bcp}
  gamma_1: {BCP.GAMMA: 1, against: paper}

  labelled_only_7: {BCP.LABELLED_FRACTION: 0.07, BCP.METHOD: labelled_only}
  mean_teacher_7: {BCP.LABELLED_FRACTION: 0.07, BCP.METHOD: mean_teacher, against: labelled_only_7}
  unimatch_7: {BCP.LABELLED_FRACTION: 0.07, BCP.METHOD: unimatch, against: labelled_only_7}
  original_bcp_7: {BCP.LABELLED_FRACTION: 0.07, BCP.GAMMA: 0, BCP.MIXED_PRETRAINING: true, against: labelled_only_7}
  paper_7: {BCP.LABELLED_FRACTION: 0.07, against: labelled_only_7}

  # The paper's U-Net, from scratch.
  width_8: {MODEL.BACKBONE.NAME: build_unet_encoder, MODEL.SEMANTIC.DECODER_WIDTHS: [], MODEL.SEMANTIC.UNET_WIDTH: 8, against: paper}
  width_16: {MODEL.BACKBONE.NAME: build_unet_encoder, MODEL.SEMANTIC.DECODER_WIDTHS: [], against: width_8}

# Kim et al. 2024, with two controls. Set BCP.LABELLED_FRACTION to 0.07 for their other setting.
config: acne/bcp_paper.yaml
settings: {BCP.LABELLED_FRACTION: 0.03}
seeds: [0, 1, 2]
arms:
  labelled_only: {BCP.METHOD: labelled_only}
  mean_teacher: {BCP.METHOD: mean_teacher}
  original_bcp: {BCP.GAMMA: 0, BCP.MIXED_PRETRAINING: true}
  plain_pretraining: {BCP.GAMMA: 0}
  paper: {}
  gamma_0.1: {BCP.GAMMA: 0.1}
  gamma_1: {BCP.GAMMA: 1}
  width_32: {MODEL.SEMANTIC.UNET_WIDTH: 32}
  width_64: {MODEL.SEMANTIC.UNET_WIDTH: 64}

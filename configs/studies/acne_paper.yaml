# Kim et al. 2024, Tables 1–4, with three controls.
config: acne/bcp_paper.yaml
settings: {BCP.LABELLED_FRACTION: 0.03}
seeds: [0, 1, 2]
arms:
  labelled_only: {BCP.METHOD: labelled_only}
  mean_teacher: {BCP.METHOD: mean_teacher}
  unimatch:
    BCP: {METHOD: unimatch, STRONG_VIEW: true}
    INPUT.AUGMENT: {BRIGHTNESS: 0.5, CONTRAST: 0.5, SATURATION: 0.5, BLUR: 2}
  original_bcp: {BCP.GAMMA: 0, BCP.MIXED_PRETRAINING: true}
  paper: {}
  plain_pretraining: {BCP.GAMMA: 0, against: original_bcp}
  gamma_0.1: {BCP.GAMMA: 0.1, against: paper}
  gamma_1: {BCP.GAMMA: 1, against: paper}
  width_32: {MODEL.SEMANTIC.UNET_WIDTH: 32, against: paper}
  width_64: {MODEL.SEMANTIC.UNET_WIDTH: 64, against: paper}

  labelled_only_7: {BCP.LABELLED_FRACTION: 0.07, BCP.METHOD: labelled_only}
  mean_teacher_7: {BCP.LABELLED_FRACTION: 0.07, BCP.METHOD: mean_teacher, against: labelled_only_7}
  unimatch_7:
    BCP: {LABELLED_FRACTION: 0.07, METHOD: unimatch, STRONG_VIEW: true}
    INPUT.AUGMENT: {BRIGHTNESS: 0.5, CONTRAST: 0.5, SATURATION: 0.5, BLUR: 2}
    against: labelled_only_7
  original_bcp_7: {BCP.LABELLED_FRACTION: 0.07, BCP.GAMMA: 0, BCP.MIXED_PRETRAINING: true, against: labelled_only_7}
  paper_7: {BCP.LABELLED_FRACTION: 0.07, against: labelled_only_7}

# The acne paper's methods for a CPU. A labelled-only step is cheaper, so that arm takes more in the same time.
config: acne/bcp_lite.yaml
settings: {BCP.LABELLED_FRACTION: 0.03}
seeds: [0, 1, 2]
arms:
  labelled_only: {BCP.METHOD: labelled_only, SOLVER.MAX_ITER: 3330, TEST.EVAL_PERIOD: 833}
  mean_teacher: {BCP.METHOD: mean_teacher}
  original_bcp: {BCP.GAMMA: 0, BCP.MIXED_PRETRAINING: true}
  paper: {}

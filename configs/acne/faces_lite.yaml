# bcp_lite's model on whole photos: trained on crops around lesions, predicted in blended tiles.
_BASE_: bcp_lite.yaml
DATASETS:
  TRAIN: ("acne_faces_train",)
  VAL: ("acne_faces_val",)
  TEST: ("acne_faces_test",)
MODEL:
  SEMANTIC:
    TEST_FLIPS: False
INPUT:
  SIZE: 192
  AUGMENT:
    SHIFT: 0.0
SOLVER:
  MAX_ITER: 1500
TEST:
  EVAL_PERIOD: 750
OUTPUT_DIR: output/faces_lite

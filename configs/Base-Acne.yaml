_BASE_: Base-Skin.yaml
MODEL:
  META_ARCHITECTURE: SkinSegmentor
DATASETS:
  TRAIN: ("acne_train",)
  VAL: ("acne_val",)
  TEST: ("acne_test",)
INPUT:
  MAX_LONG_SIDE: 1024
BCP:
  ENABLED: True

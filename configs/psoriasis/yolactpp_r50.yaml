# The authors' YOLACT++ on ResNet-50, from ImageNet weights.
_BASE_: ../Base-R50.yaml
MODEL:
  META_ARCHITECTURE: YolactPlusPlus
  BACKBONE:
    NAME: build_yolact_fpn_backbone
  TIMM:
    STRIDES: (8, 16, 32)
    DCN_INTERVAL: 1
OUTPUT_DIR: output/yolactpp_r50

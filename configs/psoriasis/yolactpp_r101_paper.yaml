# The paper's model. Its layer transfer is a pretrained encoder under new heads: ImageNet's from timm, or
# that of an official YOLACT++ .pth given as MODEL.WEIGHTS.
_BASE_: ../Base-Psoriasis.yaml
MODEL:
  META_ARCHITECTURE: YolactPlusPlus
  ENCODER_ONLY: True
  BACKBONE:
    NAME: build_yolact_fpn_backbone
  TIMM:
    NAME: resnet101.a1_in1k
    DCN_INTERVAL: 3
OUTPUT_DIR: output/yolactpp_r101_paper

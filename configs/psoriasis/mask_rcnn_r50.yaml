# Detectron2's Mask R-CNN R50-FPN, from the same ImageNet weights as yolactpp_r50.
_BASE_: [../Base-R50.yaml, ../Base-MaskRCNN.yaml]
MODEL:
  BACKBONE:
    NAME: build_timm_fpn_backbone
  FPN:
    IN_FEATURES: [c2, c3, c4, c5]
OUTPUT_DIR: output/mask_rcnn_r50

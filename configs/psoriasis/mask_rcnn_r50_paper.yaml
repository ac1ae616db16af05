# The paper's comparison: Mask R-CNN R50-FPN from its COCO weights, on the same data and schedule.
_BASE_: [../Base-Psoriasis.yaml, ../Base-MaskRCNN.yaml]
MODEL:
  WEIGHTS: detectron2://COCO-InstanceSegmentation/mask_rcnn_R_50_FPN_3x/137849600/model_final_f10217.pkl
  PIXEL_STD: [1.0, 1.0, 1.0]
  BACKBONE:
    NAME: build_resnet_fpn_backbone
  RESNETS:
    OUT_FEATURES: [res2, res3, res4, res5]
  FPN:
    IN_FEATURES: [res2, res3, res4, res5]
OUTPUT_DIR: output/mask_rcnn_r50_paper

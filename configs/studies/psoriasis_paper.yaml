# Lin et al. 2021: YOLACT++ against Mask R-CNN over three 80:10:10 hold-outs, with Table 2 and DCN switched off.
# Make the hold-outs first: skinseg data split datasets/psoriasis --repeats 3 --out datasets/psoriasis_holdouts
splits: [psoriasis_holdouts_run1, psoriasis_holdouts_run2, psoriasis_holdouts_run3]
robustness: true
arms:
  mask_rcnn: {config: psoriasis/mask_rcnn_r50_paper.yaml}
  yolactpp: {config: psoriasis/yolactpp_r101_paper.yaml}
  yolactpp_no_dcn: {config: psoriasis/yolactpp_r101_paper.yaml, MODEL.TIMM.DCN_INTERVAL: 0, against: yolactpp}

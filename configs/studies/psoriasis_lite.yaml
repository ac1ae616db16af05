# The psoriasis paper's comparison for a CPU: the same encoder, augmentation and training time.
# Make the hold-outs first: skinseg data split datasets/psoriasis --repeats 3
splits: [psoriasis_run1, psoriasis_run2, psoriasis_run3]
robustness: true
arms:
  mask_rcnn: {config: psoriasis/mask_rcnn_lite.yaml}
  yolactpp: {config: psoriasis/yolactpp_lite.yaml}

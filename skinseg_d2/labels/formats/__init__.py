"""Label formats other than COCO. Each module turns its files into drafts and class names."""

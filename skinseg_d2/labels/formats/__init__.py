"""Each format other than COCO has a module here that turns its files into drafts and class names."""

"""Neural models: our transformer and its vocabulary and folder, and pretrained encoders."""

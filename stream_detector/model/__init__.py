"""The autoencoder, its calibration, and the folder that stores them."""

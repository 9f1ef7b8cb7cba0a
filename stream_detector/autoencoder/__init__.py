"""The denoising network and the codebook that reconstruct an event."""

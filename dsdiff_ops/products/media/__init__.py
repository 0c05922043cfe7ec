"""What the shared products need to know about images, audio and signals."""

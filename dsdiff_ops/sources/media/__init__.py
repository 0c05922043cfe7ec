"""Images, audio and signals: finding them in a source, decoding them, and keeping them beside the snapshot."""

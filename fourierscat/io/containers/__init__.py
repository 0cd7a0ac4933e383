"""What a sound file holds around its samples, where the decoder would get it wrong."""

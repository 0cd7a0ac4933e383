"""What recordings hold: their band, their level and what stands out in them."""

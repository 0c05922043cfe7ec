"""What `segments` adds for texts and media."""

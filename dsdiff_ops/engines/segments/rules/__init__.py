"""Rules whose share of the rows changed, and the cause behind each."""

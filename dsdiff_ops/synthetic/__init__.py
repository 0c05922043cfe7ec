"""The gate: its checks, the limits that real data sets for them, its policy and its words."""

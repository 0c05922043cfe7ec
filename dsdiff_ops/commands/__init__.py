"""The `dsdiff` commands. Each module registers its own, and imports the rest only when one runs."""

RAN, UNFINISHED, BAD_INPUT, NOT_PASSED = 0, 1, 2, 3

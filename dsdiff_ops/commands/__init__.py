"""Subcommands of `dsdiff`. Each module has `register(commands)`, and imports the rest only when it runs."""

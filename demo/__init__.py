"""A local stack for trying dsdiff_ops: `make demo` and `make ui`. The tests use it too."""

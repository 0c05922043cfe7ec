"""The parts that need torch. Nothing outside a step that uses them imports this package's modules."""

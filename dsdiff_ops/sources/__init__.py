"""Readers of files, frames, databases and Spark. Each gives a table in the few types that a snapshot stores."""

"""Send a finished run to MLflow and to people. Repeating either doubles nothing."""

"""Tables whose log says which of their files are live."""

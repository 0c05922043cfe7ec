"""The verdict, the ranking, and one Report rendered to HTML, Markdown and JSON."""

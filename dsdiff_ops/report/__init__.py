"""One Report: ranked, masked, worded, and rendered to HTML, Markdown and JSON."""

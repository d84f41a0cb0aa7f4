"""Records in; HTML, Markdown and tables out."""

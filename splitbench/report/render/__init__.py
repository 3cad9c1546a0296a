"""The document model, and a renderer for each format."""

"""A real pair through the real node, with no camera."""

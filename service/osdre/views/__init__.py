"""Results laid out for a person: as HTML with the components in `static/`, or for a terminal."""

"""Statistics that know nothing of drift: plain functions and classes on arrays."""

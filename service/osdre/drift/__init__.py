"""Statistics on arrays: no torch, HTTP, SQL or files."""

"""A user's tables, of any size, made into a reference or compared with one."""

"""A table's columns: their types, levels and roles, and finding them again in other tables."""

"""The maths on arrays. Nothing here knows of files, HTTP or processes."""

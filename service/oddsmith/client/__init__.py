"""The Python client. It speaks HTTP only; its public names are those that `oddsmith` exports."""

"""What a request asks for, and the worker processes that do the heavy part."""

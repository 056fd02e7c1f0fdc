"""One typed request and one handler for each use case, whatever the protocol."""

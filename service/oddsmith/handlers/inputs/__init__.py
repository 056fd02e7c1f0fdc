"""A request's rows and options as typed values, whichever way they were sent."""

"""What is said of a finished fit: warnings, standard errors and the figures for its report."""

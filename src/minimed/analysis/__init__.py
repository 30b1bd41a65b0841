"""Pure functions that turn graded instances into summaries, warnings, comparisons and checks of the judges."""

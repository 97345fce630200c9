"""Running many loops and chores side by side, for months: jobs, their schedule, and warnings."""

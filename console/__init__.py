"""What the operator touches: commands, the review page and exports."""

"""Domain voters: models of the content whose vote on a task never saw that task's own labels."""

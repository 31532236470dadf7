"""What a team lead reads: status, the overview, annotators, the budget and the export."""

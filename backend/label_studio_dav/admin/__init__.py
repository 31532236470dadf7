"""What a team lead does: connect a project, check it, review tasks, and say how votes count."""

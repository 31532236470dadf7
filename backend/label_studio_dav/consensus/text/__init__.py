"""Free text: line the answers up, then vote word by word or pick one whole."""

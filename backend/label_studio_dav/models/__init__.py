"""The LLM voter: its prompt, its endpoint, and what it may spend. Start with `tables.ask_llm` or `voter.LlmVoter`."""

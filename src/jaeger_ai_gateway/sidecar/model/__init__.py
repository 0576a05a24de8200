"""The agent that runs a tool-calling loop over an OpenAI-compatible chat API."""

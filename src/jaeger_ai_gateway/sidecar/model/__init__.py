"""The agent that runs a tool-calling loop over a chat completions API or OpenAI's Responses API."""

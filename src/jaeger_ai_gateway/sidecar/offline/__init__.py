"""The agent without a model: it picks a playbook from the question, calls tools, and writes up what they return."""

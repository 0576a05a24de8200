"""What is wrong with one trace. `findings.py` ranks what the detectors beside it find."""

SUCCESS = 0
FAILURE = 1  # The tool, the turn or a check failed.
USAGE = 2  # As argparse exits.
UNAVAILABLE = 69  # sysexits: the gateway could not be reached, or could not listen.
BAD_CONFIG = 78  # sysexits. The unit does not restart on it.
INTERRUPTED = 130

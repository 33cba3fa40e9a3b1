"""The command that `semula run` runs for pytest: it tells its environment, and exits as pytest says."""

import json
import os
import sys

if __name__ == "__main__":
    print(json.dumps(dict(os.environ)), flush=True)
    # If pytest is killed, the pipe closes, and that is no success.
    sys.exit(0 if sys.stdin.readline() == "passed\n" else 1)

"""Time lifelines' concordance on the arrays in an .npz file."""

import json
import sys
import time

import numpy as np
from lifelines.utils import concordance_index

if __name__ == "__main__":
    arrays = dict(np.load(sys.argv[1]))
    started = time.perf_counter()
    value = concordance_index(arrays["time"], -arrays["risk"], arrays["event"])
    print(json.dumps({"seconds": time.perf_counter() - started, "harrell_c": value}))

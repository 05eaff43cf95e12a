"""Run every benchmark in turn, each in its own process. Allow an hour or two.

    python -m benchmarks [PREFIX...]

A prefix such as `sleep` or `verbs` picks some of them. `survival_competition` needs a table of your
own, so it is run by itself.
"""

import subprocess
import sys

BENCHMARKS = (
    "verbs",
    "time_limits",
    "sleep_devices",
    "sleep_detection",
    "sleep_epochs",
    "sleep_study",
    "behavior_files",
    "behavior_accuracy",
    "behavior_scale",
    "survival_cohorts",
    "survival_scale",
)

if __name__ == "__main__":
    for name in BENCHMARKS:
        if name.startswith(tuple(sys.argv[1:]) or ""):
            subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)

"""How closely `train` keeps to `--time-limit`, as a whole command, on real data.

python -m benchmarks.time_limits [SECONDS]
"""

import sys

from benchmarks.harness import DATA, fresh, record, whenwise

DIARIES = DATA / "sleep" / "diary_weeks"
OUTCOME = ["--time", "time", "--event", "event", "--ignore", "fold"]
INPUTS = {
    "sleep": [DIARIES / "series.parquet", "--labels", DIARIES / "events.csv"],
    "behavior": [DATA / "behavior" / "rats"],
    "survival": [DATA / "survival" / "support2.csv.gz", *OUTCOME],
}


def main(limit_s: float = 20) -> None:
    """Ask for `best`, which would take far longer."""
    rows = []
    for job, inputs in INPUTS.items():
        options = ["--preset", "best", "--time-limit", limit_s, "--out", fresh("time_limits")]
        cost = whenwise(job, "train", *inputs, *options)
        rows.append({"job": job, "limit_s": limit_s, **cost.figures()})
        print(cost.stdout)
    record("time_limits", rows)


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))

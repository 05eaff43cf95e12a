"""A study of many simulated recordings, each a week of counts in its own file.

python -m benchmarks.sleep_study [RECORDINGS [JOBS...]]
"""

import sys

from benchmarks.harness import fresh, record, whenwise
from whenwise.sleep.demonstration import epoch_table
from whenwise.sleep.simulate import Study, simulate

DISTINCT_PEOPLE = 20


def main(recordings: int = 1000, *jobs: int) -> None:
    folder = fresh("sleep_study")
    (folder / "study").mkdir()
    people = simulate(DISTINCT_PEOPLE, Study(kind="counts", epoch_s=60))
    tables = [epoch_table(person.series) for person in people]
    for number in range(recordings):
        tables[number % len(tables)].write_csv(folder / "study" / f"p{number:04d}.csv")
    rows = []
    for cores in jobs or (1, 2):
        out = folder / f"jobs{cores}"
        run = whenwise("sleep", "predict", folder / "study", "--out", out, "--jobs", cores)
        report_mb = round((out / "report.html").stat().st_size / 1e6, 1)
        rows.append(
            {"recordings": recordings, "jobs": cores, **run.figures(), "report_mb": report_mb}
        )
    record("sleep_study", rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

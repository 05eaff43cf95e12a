"""scikit-digital-health's pipeline from a .cwa or .bin file to nights: `skdh_sleep.py FILE`."""

import json
import sys
import warnings

import skdh


def main(path: str) -> None:
    """Print the number of nights found."""
    warnings.simplefilter("ignore")
    pipeline = skdh.Pipeline()
    pipeline.add(skdh.io.ReadCwa() if path.endswith(".cwa") else skdh.io.ReadBin())
    pipeline.add(skdh.preprocessing.GetDayWindowIndices(bases=[12], periods=[24]))
    pipeline.add(skdh.preprocessing.CalibrateAccelerometer())
    pipeline.add(skdh.sleep.Sleep(day_window=(12, 24)))
    nights = pipeline.run(file=path)["Sleep"]
    print(json.dumps({"nights": len(nights["Day N"])}))


if __name__ == "__main__":
    main(sys.argv[1])

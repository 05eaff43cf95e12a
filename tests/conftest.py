import json
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from typer.testing import CliRunner

ROOT = Path(__file__).parents[1]

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """Real data and sample files, which are kept beside the checkout and never in it."""
    folder = ROOT.parent / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("there is no ../shared folder")
    return folder


@pytest.fixture(scope="session")
def reference():
    """Made-up cases with the values that the official scorers give, by file name."""
    return lambda name: json.loads(
        (ROOT / "tests/reference" / f"{Path(name).stem}.json").read_text()
    )


@pytest.fixture(scope="session")
def cli():
    """Run the command line in this process."""
    from whenwise.cli.main import app

    return lambda *args: CliRunner().invoke(app, [str(arg) for arg in args], catch_exceptions=False)

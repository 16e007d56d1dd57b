import pytest
from click.testing import CliRunner

from slipmap.cli import main
from slipmap_core.synthetic import generate


@pytest.fixture(scope="session")
def small(tmp_path_factory):
    return generate(tmp_path_factory.mktemp("small"), rows=120, columns=120, landslides=120)


@pytest.fixture(scope="session")
def cli():
    """Run a command, check its exit code, and return what it printed."""

    def run(*words, code=0, **environment):
        words = list(map(str, words))
        result = CliRunner().invoke(main, words, env=environment, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return run

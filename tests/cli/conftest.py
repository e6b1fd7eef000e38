import pytest

from liftwood.cli import main


@pytest.fixture
def run(capsys):
    def run(*arguments, status=0):
        found, printed = main(arguments), capsys.readouterr()
        assert found == status, printed.err
        return printed

    return run

from tests.ranking.conftest import folder, run, tests_frame  # noqa: F401

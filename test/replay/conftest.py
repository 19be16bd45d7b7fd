from test.evaluation.conftest import model  # noqa: F401

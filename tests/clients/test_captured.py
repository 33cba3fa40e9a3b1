"""Needs SEMULA_TEST_CAPTURES: a folder with captured requests and OpenAI's API description."""

import os
import sys
from pathlib import Path


def test_every_captured_request_is_served_in_the_published_form(semula):
    data = Path(os.environ["SEMULA_TEST_CAPTURES"]).resolve()
    semula.run([], [sys.executable, Path(__file__).with_name("captured.py"), data])

"""A worker's report tasks. Matplotlib is loaded by the first of them."""

import importlib
import os
import sys
import tempfile
from pathlib import Path

from oddsmith.model.model import FittedModel
from oddsmith.readers.table import Table
from oddsmith.report.evidence import Evidence, of_model, of_test
from oddsmith.schemas.options import ErrorRateOptions
from oddsmith.workers.messages import Evaluated


def model_report(model: FittedModel, scratch: Path) -> bytes:
    return _page(of_model(model), scratch)


def evaluation_report(
    model: FittedModel, table: Table, options: ErrorRateOptions, scratch: Path
) -> Evaluated:
    result, evidence = of_test(model, table, options)
    return Evaluated(model.id, result.rows, result.warnings, _page(evidence, scratch))


def _page(evidence: Evidence, scratch: Path) -> bytes:
    if "oddsmith.report.page" not in sys.modules:
        # On import Matplotlib wants to write a list of fonts, and there may be no home to put it.
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            os.environ.update(MPLCONFIGDIR=folder, MPL_IGNORE_SYSTEM_FONTS="1", MPLBACKEND="svg")
            importlib.import_module("oddsmith.report.page")
    from oddsmith.report.page import page

    return page(evidence)

"""Tables and Label Studio exports, in and out. Start with `load_inputs` and `write_table`."""

from label_studio_dav.files.inputs import Inputs
from label_studio_dav.files.loading import load_inputs
from label_studio_dav.files.options import ReadOptions
from label_studio_dav.files.output import FORMATS, check_output, result_table, write_table

__all__ = ["FORMATS", "Inputs", "ReadOptions", "check_output", "load_inputs", "result_table", "write_table"]

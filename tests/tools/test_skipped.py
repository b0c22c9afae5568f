import subprocess
import sys

from helpers import ROOT


def test_the_summary_says_what_was_skipped_with_the_real_models_first(tmp_path):
    def report(name, *messages):
        skips = "".join(f'<testcase><skipped message="{m}"/></testcase>' for m in messages)
        (tmp_path / name).write_text(f"<testsuites><testcase/>{skips}</testsuites>")
        return tmp_path / name

    files = [
        report("gtest.xml", "/a/b_test.cpp:12&#x0A;no GPU&#x0A;", "/a/c_test.cpp:7&#x0A;no GPU"),
        report("pytest.xml", "OCELLUS_MODELS is not set"),
    ]
    assert subprocess.check_output([sys.executable, ROOT / "tools/skipped.py", *files]) == (
        b"2 tests passed, and 3 were skipped (1: OCELLUS_MODELS is not set; 2: no GPU)\n"
    )

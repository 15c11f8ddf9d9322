import errno
import os
import tempfile

import pytest

import pyimpl as rp
from pyimpl.core.files import check_writable


def test_the_trial_of_a_folder_leaves_nothing_behind(tmp_path):
    check_writable(tmp_path)
    check_writable(tmp_path / "new" / "report")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("name", "cause"),
    [("file", "is a file"), ("file/report", "is a file"), ("link", "a link to nothing"), ("x" * 300, "name too long")],
)
def test_what_cannot_be_a_folder_is_refused(tmp_path, name, cause):
    (tmp_path / "file").touch()
    (tmp_path / "link").symlink_to(tmp_path / "unmounted")
    with pytest.raises(rp.InputError, match=cause):
        check_writable(tmp_path / name)


@pytest.mark.parametrize("code", [errno.EACCES, errno.EROFS, errno.ENOSPC])
def test_a_folder_that_takes_no_file_is_refused(tmp_path, monkeypatch, code):
    def refuse(**options):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(tempfile, "TemporaryFile", refuse)
    with pytest.raises(rp.InputError, match=os.strerror(code)):
        check_writable(tmp_path / "report")

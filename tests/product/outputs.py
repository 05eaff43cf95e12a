"""Compare what two commands wrote."""

import hashlib


def digests(folder):
    """A hash of every file of a result but the report."""
    files = [path for path in sorted(folder.rglob("[!.]*.*")) if path.name != "report.html"]
    assert files
    return {
        path.relative_to(folder).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest()
        for path in files
    }

"""What only a process of its own can show: signals, pipes and a full disk."""

import gzip
import signal
import subprocess
import sys
import time
from pathlib import Path
from subprocess import PIPE

import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs signals and limits")

MODEL = next((Path(__file__).parents[1] / "files" / "kept").glob("*/low-rank.hessnet"))
HESSNET = [sys.executable, "-m", "hessnet"]


def rows(count):
    return "load,heat\n" + "".join(f"{n % 41 / 10},{n % 37 / 9}\n" for n in range(count))


def started(*arguments, folder):
    def interruptible():
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # a shell ignores it for background jobs

    command = [*HESSNET, *arguments]
    return subprocess.Popen(command, cwd=folder, stdout=PIPE, stderr=PIPE, preexec_fn=interruptible)


def test_help_imports_nothing_heavy():
    code = "import sys, hessnet.cli.process as p; p.run(['fit', '--help']); print(*sys.modules)"
    words = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "--target" in words
    assert not {"numpy", "pandas", "rich"} & set(words.split())


def test_from_a_pipe_into_a_pipe_that_closes():
    with subprocess.Popen(
        [*HESSNET, "predict", MODEL, "-"], stdin=PIPE, stdout=PIPE, stderr=PIPE
    ) as p:
        p.stdin.write(gzip.compress(rows(5000).encode()))
        p.stdin.close()
        assert p.stdout.readline().startswith(b"load,heat,wear_pred")
        p.stdout.close()
        assert (p.stderr.read(), p.wait()) == (b"", 0)


def test_ctrl_c_in_a_fit(tmp_path):
    (tmp_path / "t.csv").write_text(rows(20_000))
    (tmp_path / "t.hessnet").write_text("earlier")
    with started("fit", "t.csv", "--target", "heat", "--hidden", "40,40", folder=tmp_path) as p:
        assert p.stderr.readline()  # the first stage's title
        time.sleep(0.3)
        p.send_signal(signal.SIGINT)
        assert (p.communicate(), p.returncode) == ((b"", b""), 130)
    assert (tmp_path / "t.hessnet").read_text() == "earlier"


@pytest.mark.parametrize("name", ["SIGTERM", "SIGKILL"])
@pytest.mark.slow
def test_a_kill_while_writing(name, tmp_path):
    (tmp_path / "t.csv").write_text(rows(300_000))
    (tmp_path / "out.csv").write_text("earlier")
    with started("predict", MODEL, "t.csv", "--out", "out.csv", folder=tmp_path) as process:
        while process.poll() is None and not _has_long_draft(tmp_path):
            time.sleep(0.01)
        process.send_signal(getattr(signal, name))
    assert (tmp_path / "out.csv").read_text() == "earlier"
    assert _has_long_draft(tmp_path) == (name == "SIGKILL")


def _has_long_draft(folder):
    try:
        return any(path.stat().st_size > 10_000 for path in folder.glob(".*.part"))
    except FileNotFoundError:  # the trial write comes and goes
        return False


def test_a_disk_that_fills_up(tmp_path):
    import resource

    (tmp_path / "t.csv").write_text(rows(2000))
    (tmp_path / "out.csv").write_text("earlier")
    done = subprocess.run(
        [sys.executable, "-B", "-m", "hessnet", "predict", MODEL, "t.csv", "--out", "out.csv"],
        cwd=tmp_path,
        capture_output=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)),
    )
    assert (done.returncode, done.stderr) == (2, b"hessnet: out.csv: File too large\n")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out.csv", "t.csv"]
    assert (tmp_path / "out.csv").read_text() == "earlier"

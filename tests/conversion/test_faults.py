"""Builds that are killed, starved or raced leave the old atlas whole, and the next build right."""

import json
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from functools import partial

import psutil
import pytest

import atlaspress
from atlaspress.atlas.files import write_bytes
from atlaspress.conversion.cache import claim_cache
from atlaspress.conversion.tasks import Task, run_beside
from tests.projects import ATLASPRESS, contents, run, write_project, write_sections

SHAPE = (70, 300, 300)
BUILD = ["build", "--workers", "2", "--memory", "700MB"]


@pytest.fixture(scope="module")
def versions(tmp_path_factory):
    """A project, an atlas of its earlier scans, its own atlas's files, and that build's time."""
    old, new = (tmp_path_factory.mktemp(name) for name in ("old", "new"))
    write_project(old, (9, 60, 60), seed=1)
    write_project(new, SHAPE, seed=2)
    assert run(*BUILD, cwd=old).returncode == 0
    started = time.monotonic()
    assert run(*BUILD, cwd=new).returncode == 0
    return new, old / "atlas", contents(new / "atlas"), time.monotonic() - started


@pytest.fixture
def atlas(versions, tmp_path):
    return shutil.copytree(versions[1], tmp_path / "atlas")


def start(project, atlas, *more, **options):
    command = [*ATLASPRESS, *BUILD, "-o", atlas, *more]
    return psutil.Popen(command, cwd=project, stderr=subprocess.PIPE, text=True, **options)


def wait_for(condition, process):
    while not condition():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.005)


def has_spooled(atlas):
    return lambda: any(atlas.parent.glob("*.cache/stages/*/work/scratch/*/spool"))


def test_builds_killed_at_20_random_moments_all_resume_to_the_same_atlas(versions, tmp_path):
    project, old, expected, seconds = versions
    moments = random.Random(7)
    for trial in range(20):
        atlas = shutil.copytree(old, tmp_path / str(trial) / "atlas")
        with start(project, atlas) as build:
            time.sleep(moments.uniform(0.15, 1) * seconds)
            workers = build.children()
            build.kill()
        psutil.wait_procs(workers, timeout=0.3)
        assert not [f for f in atlaspress.check(atlas, quiet=True) if "out of date" not in f]
        atlaspress.build(project, atlas, workers=1 + trial % 2, quiet=True)
        assert contents(atlas) == expected
        assert not list(atlas.parent.glob("*.cache/stages/*/work"))


def test_ctrl_c_stops_quietly_with_no_worker_left(versions, atlas):
    before = contents(atlas)
    # A shell's background job, as CI may be, inherits a deaf ear for Ctrl-C.
    listen = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with start(versions[0], atlas, start_new_session=True, preexec_fn=listen) as build:
        wait_for(has_spooled(atlas), build)
        workers = build.children()
        os.killpg(build.pid, signal.SIGINT)
        assert "Traceback" not in build.stderr.read()
    assert build.returncode != 0
    assert all(w.status() == "zombie" for w in psutil.wait_procs(workers, timeout=2)[1])
    assert contents(atlas) == before


def test_a_disk_that_fills_up_spares_the_old_atlas(versions, atlas):
    project, _, expected, _ = versions
    before = contents(atlas)

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000))

    with start(project, atlas, preexec_fn=limit_file_size) as build:
        said = build.stderr.read()
    assert build.returncode == 2
    assert "Make room" in said
    assert contents(atlas) == before
    assert contents(atlaspress.build(project, atlas, quiet=True).path) == expected


def test_a_source_that_changes_during_a_build_is_never_published_half_old(tmp_path, atlas):
    scans, _ = write_project(tmp_path, SHAPE)
    before = contents(atlas)
    with start(tmp_path, atlas) as build:
        wait_for(has_spooled(atlas), build)
        write_sections(tmp_path / "scans", {1: scans[5]})
        assert " changed " in build.stderr.read()
    assert contents(atlas) == before
    built = atlaspress.build(tmp_path, atlas, quiet=True)
    assert (built.volume(built.layer("scan").data).read()[0, ..., 0] == scans[5]).all()


def test_a_second_build_into_the_same_folder_is_turned_away(versions, atlas):
    before = contents(atlas)
    with claim_cache(atlas):
        result = run("build", "-o", atlas, cwd=versions[0])
    assert result.returncode == 2
    assert "Another build" in result.stderr
    assert contents(atlas) == before


def test_a_worker_that_does_not_share_the_output_folder_writes_nothing(tmp_path):
    written = tmp_path / "cache" / "result"
    with pytest.raises(atlaspress.InputError, match="all workers share"):
        run_beside(written.parent, Task(partial(write_bytes, written, b"1")))
    assert not written.parent.exists()


def test_a_cluster_gives_the_same_atlas_although_a_worker_is_killed(versions, atlas, tmp_path):
    pytest.importorskip("distributed")
    project, _, expected, _ = versions
    card = tmp_path / "scheduler.json"
    common = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]

    with ExitStack() as stack:

        def dask(*arguments):
            command = [sys.executable, "-m", "dask", *arguments, *common, "--scheduler-file", card]
            process = subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        scheduler = dask("scheduler", "--port", "0")
        doomed, _ = (dask("worker", "--nthreads", "1", "--no-nanny") for _ in range(2))
        wait_for(lambda: card.exists() and card.stat().st_size, scheduler)
        address = json.loads(card.read_text())["address"]
        with start(project, atlas, "--scheduler", address) as build:
            wait_for(has_spooled(atlas), build)
            doomed.kill()
            said = build.stderr.read()
        assert build.returncode == 0, said
    assert contents(atlas) == expected

import json
import socket
import subprocess
import sys
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from luigi.rpc import RemoteScheduler

from assetkiln.engine.plan import Job
from assetkiln.model import Diagnostic, Record
from assetkiln_tasks.farm import Farm, Shard
from assetkiln_tasks.plugin import CookKind
from support.studio import Studio, eventually, logged


@pytest.fixture
def luigid(tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    start = [sys.executable, "-c", "from luigi.cmdline import luigid; luigid()"]
    place = ["--address", "127.0.0.1", "--port", str(port), "--state-path", tmp_path / "state"]
    server = subprocess.Popen(start + place, cwd=tmp_path, stderr=subprocess.DEVNULL)

    def listening():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    eventually(listening)
    yield f"http://127.0.0.1:{port}"
    server.kill()
    server.wait()


@pytest.fixture
def machines(studio, tmp_path):
    files = {f"{n}.note": f"log {n}\nwait\ntell {n}" for n in range(12)} | {"all.digest": ""}
    return [Studio(tmp_path / name).write(files) for name in ("first", "second")]


def join(machine, url, jobs=1):
    cache = machine.folder.parent / "cache"
    return machine.start("--scheduler-url", url, "--cache", cache, f"-j{jobs}", "--json")


def start_both(machines, url, log):
    """The second joins late. Each is left in the middle of a shard."""
    builds = []
    for machine in machines:
        builds.append(join(machine, url))
        eventually(lambda: len(logged(log)) == len(builds))
    return builds


def test_machines_divide_the_work_and_each_ends_with_all_of_it(
    machines, luigid, log, any_start_method
):
    builds = start_both(machines, luigid, log)
    log.with_suffix(".go").touch()
    results = [json.loads(build.communicate(timeout=60)[0]) for build in builds]
    assert sorted(int(word) for word, _ in logged(log)) == list(range(12))
    assert all(
        result["built"] and result["cached"] and not result["warnings"] for result in results
    )
    assert machines[0].outputs() == machines[1].outputs() == machines[0].clean_outputs()


def test_a_dead_machine_costs_no_output(machines, luigid, log):
    doomed, survivor = start_both(machines, luigid, log)
    doomed.kill()
    doomed.communicate()
    log.with_suffix(".go").touch()
    survivor.communicate(timeout=60)
    assert survivor.returncode == 0
    # luigid still holds the dead machine's shard as running, and the others as done.
    rerun = json.loads(join(machines[0], luigid).communicate(timeout=60)[0])
    assert len(rerun["cached"]) == 13
    assert machines[0].outputs() == machines[1].outputs() == machines[0].clean_outputs()


def test_a_scheduler_that_is_down_costs_a_warning(machines, log):
    log.with_suffix(".go").touch()
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        out, errors = join(machines[0], f"http://127.0.0.1:{closed.getsockname()[1]}").communicate()
    result = json.loads(out)
    assert (len(result["built"]), len(result["warnings"])) == (13, 1)
    assert "Traceback" not in errors


def test_a_machine_claims_a_shard_for_each_free_core(machines, luigid, log):
    build = join(machines[0], luigid, jobs=3)
    eventually(lambda: len(logged(log)) == 3)
    log.with_suffix(".go").touch()
    assert len(json.loads(build.communicate(timeout=60)[0])["built"]) == 13


@pytest.mark.parametrize("page", [b"<html>", b"[]", b'{"response": {"task_id": "theirs"}}'])
def test_a_server_that_is_not_luigid_costs_a_warning(studio, page):
    class Stranger(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + page)

    with HTTPServer(("127.0.0.1", 0), Stranger) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://me:hunter2@127.0.0.1:{server.server_port}"
        machine = Studio(studio.folder / "alone").write({"a.note": ""})
        result = json.loads(join(machine, url).communicate(timeout=60)[0])
        server.shutdown()
    [warning] = result["warnings"]
    assert result["built"] == ["a.note"]
    assert "no luigid answers at http://***@127.0.0.1" in warning


def test_a_failed_asset_is_a_failed_task_on_luigids_page(studio, luigid):
    machine = Studio(studio.folder / "alone").write({"a.note": "fail no", "b.note": ""})
    assert json.loads(join(machine, luigid).communicate(timeout=60)[0])["failed"] == ["a.note"]
    scheduler = RemoteScheduler(luigid)
    [(failed, task)] = scheduler.task_list("FAILED", "").items()
    assert (task["name"], task["params"]["kind"]) == (CookKind.get_task_family(), "note")
    assert "a.note: no" in scheduler.fetch_error(failed)["error"]
    assert len(scheduler.task_list("DONE", "")) == 1


def test_a_shard_that_a_late_machine_offers_again_does_not_end_the_sharing(luigid):
    def machine():
        shards = [Shard(name, [Job(name, None)], size) for name, size in (("a", 2), ("b", 1))]
        return closing(Farm(luigid, "note", shards))

    with machine() as first:
        [job] = first.claim()
        first.report(Record(job.source, "note", "failed", diagnostics=[Diagnostic("error", "no")]))
        with machine():
            assert [job.source for job in first.claim()] == ["b"]
        assert not first.abandoned

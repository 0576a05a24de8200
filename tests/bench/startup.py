"""How long the installed gateway takes to start: python -m tests.bench.startup [--runs N] [--executable FILE]

It installs a wheel into a new virtual environment and builds the executable. Ready is the moment of READY=1. CPU time
includes child processes, and says more than wall time on a busy machine.
"""

import argparse
import os
import resource
import statistics
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import psutil

from tests.support.daemon import service_manager, traces_of
from tests.support.gateway import gateway_process
from tests.support.installs import build_executable, build_wheel, pip_install
from tests.support.programs import free_port


def _until_ready(command):
    flags = ["--listen", f"127.0.0.1:{free_port()}", "--jaeger-url", f"http://127.0.0.1:{free_port()}"]
    flags += ["--agent-url", f"ws://127.0.0.1:{free_port()}"]
    with service_manager() as manager:
        started = time.perf_counter()
        environment = {**os.environ, **manager.environment}
        with subprocess.Popen([command, "serve", *flags], env=environment, stderr=subprocess.DEVNULL) as process:
            while not manager.values("READY"):
                assert process.poll() is None, f"{command} exited"
                time.sleep(0.005)
            wall, launcher = time.perf_counter() - started, psutil.Process(process.pid)
            cpu = sum(sum(each.cpu_times()[:4]) for each in (launcher, *launcher.children()))
            process.terminate()
    return wall, cpu


def _until_exit(*command):
    def used():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    started, used_before = time.perf_counter(), used()
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - started, used() - used_before


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=7)
    parser.add_argument("--executable", help="one that is built already")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        wheel = pip_install(build_wheel(folder), folder / "venv")
        executable = options.executable or build_executable(folder)
        with gateway_process(traces=traces_of(folder, "shop")) as gateway:
            call = "call", "--url", gateway.url, "get_services"
            rows = [
                ("wheel: serve until ready", 2.0, partial(_until_ready, wheel)),
                ("wheel: --help", 0.2, partial(_until_exit, wheel, "--help")),
                ("wheel: call get_services", None, partial(_until_exit, wheel, *call)),
                ("executable: serve until ready", 3.5, partial(_until_ready, executable)),
                ("executable: --help", None, partial(_until_exit, executable, "--help")),
                ("executable: call get_services", None, partial(_until_exit, executable, *call)),
            ]
            print(f"Medians of {options.runs} runs; load {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
            print(f"{'':30} {'wall':>7} {'CPU':>7}  budget")
            for label, budget, measure in rows:
                wall, cpu = map(statistics.median, zip(*(measure() for _ in range(options.runs)), strict=True))
                verdict = f"{budget:g} s, {'met' if wall <= budget else 'missed'}" if budget else ""
                print(f"{label:30} {wall:5.2f} s {cpu:5.2f} s  {verdict}", flush=True)


if __name__ == "__main__":
    main()

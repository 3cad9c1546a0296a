"""Time things side by side, and print each ratio beside its target."""

import subprocess
import sys
import time


def seconds(job, repeats=3):
    """The best wall time of a few runs, which is the least disturbed by other work."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def side_by_side(*jobs, rounds=5):
    """Each job's best time, taking turns, so that a machine's slow spells fall on all alike."""
    return [
        min(each)
        for each in zip(*([seconds(job, 1) for job in jobs] for _ in range(rounds)), strict=True)
    ]


def python(*words, cwd=None, statuses=(0,)):
    """A job that runs a fresh interpreter, such as ``python("-c", "import pandas")``."""

    def job():
        done = subprocess.run([sys.executable, *map(str, words)], cwd=cwd, capture_output=True)
        if done.returncode not in statuses:
            raise RuntimeError(done.stderr.decode())
        return done.stdout.decode()

    return job


def command(*words, **options):
    """A job that runs the command line."""
    return python("-m", "splitbench", *words, **options)


def peak_megabytes(code):
    """The peak resident memory of a fresh interpreter that runs ``code``. Linux only."""
    report = "\nprint(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    return int(python("-c", code + report)().split()[-1]) / 1024


def versus_peer(name, ours, peer, theirs, at_least=None):
    """Print how many times faster we are than a peer."""
    met = None if at_least is None else theirs / ours >= at_least
    _line(name, ours, f"{theirs / ours:.1f}× faster than {peer}", theirs, f"≥ {at_least}×", met)


def versus_floor(name, ours, floor, least, at_most=None):
    """Print how many times the unavoidable work we take."""
    met = None if at_most is None else ours / least <= at_most
    _line(name, ours, f"{ours / least:.1f}× {floor}", least, f"≤ {at_most}×", met)


def _line(name, ours, comparison, other, target, met):
    outcome = "" if met is None else f"  [target {target}: {'met' if met else 'MISSED'}]"
    print(f"{name:<52} {ours:9.4f} s  {comparison} ({other:.4f} s){outcome}", flush=True)

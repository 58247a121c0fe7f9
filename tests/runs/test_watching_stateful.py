"""Random writes, renames, replacements, deletions, kills and resumes, against a model of what was shown."""

import shutil
import tempfile
from collections import Counter
from contextlib import suppress
from itertools import count
from pathlib import Path
from unittest.mock import patch

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule

from flawmap._files import Log
from flawmap.sources.frames import Job, read_frame
from tests.conftest import records
from tests.runs.camera import HEIGHT, Site

PICK = st.integers(0, 99)
has_files = precondition(lambda self: self.files)


class Killed(BaseException):
    pass


class Watching(RuleBasedStateMachine):
    """`files` has the identity of what each file holds. `shown` has those that stayed long enough to be seen."""

    kind = "scan"

    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.site = Site(self.folder, self.kind)
        self.files, self.shown, self.flawed, self.names = {}, set(), set(), count()

    def put(self, name, flawed):
        path = self.site.write(name, flawed=flawed)
        self.files[path] = read_frame(Job(0, path, None)).identity
        self.flawed |= {self.files[path]} if flawed else set()
        return path

    def pick(self, number):
        return list(self.files)[number % len(self.files)]

    def next_name(self, folder):
        return f"{folder}/f{next(self.names)}.png"

    @rule(folder=st.sampled_from("AB"), flawed=st.booleans(), number=st.integers(1, 4))
    def write(self, folder, flawed, number):
        for _ in range(number):
            self.put(self.next_name(folder), flawed)
            flawed = False

    @rule(folder=st.sampled_from("AB"), zeros=st.booleans(), flawed=st.booleans())
    def write_slowly(self, folder, zeros, flawed):
        whole = (path := self.put(self.next_name(folder), flawed)).read_bytes()
        path.write_bytes(whole[:2000].ljust(len(whole) * zeros, b"\0"))
        self.site.run(2)
        path.write_bytes(whole)
        self.site.stamp(path)

    @has_files
    @rule(number=PICK, flawed=st.booleans(), in_place=st.booleans())
    def replace(self, number, flawed, in_place):
        path = self.pick(number)
        if in_place:
            self.put(path, flawed)
        else:
            self.files[path] = self.files.pop(spare := self.put(self.folder / "spare.png", flawed))
            spare.replace(path)

    @has_files
    @rule(number=PICK)
    def rename(self, number):
        path = self.pick(number)
        self.files[path.rename(path.with_name(f"moved{next(self.names)}.png"))] = self.files.pop(path)

    @has_files
    @rule(number=PICK)
    def delete(self, number):
        self.files.pop(path := self.pick(number))
        path.unlink()

    @rule(seconds=st.integers(1, 3))
    def run(self, seconds):
        self.site.run(seconds)

    @rule()
    def catch_up(self):
        self.site.run(25)
        self.shown |= set(self.files.values())

    @rule(writes=st.integers(0, 12))
    def kill_and_resume(self, writes):
        """The process dies in the middle of a line, after this many whole ones."""
        append, left = Log.append, iter(range(writes))

        def dying(log, data):
            if next(left, None) is None:
                append(log, data[: len(data) // 2].rstrip(b"\n"))
                raise Killed
            append(log, data)

        with patch.object(Log, "append", dying), suppress(Killed):
            self.site.run(2)
        self.site.kill()
        self.site.start()

    def teardown(self):
        try:
            self.check()
        finally:
            self.site.kill()
            shutil.rmtree(self.folder)

    def check(self):
        self.catch_up()
        rows = records(self.site.out)
        self.check_records(rows)
        assert all((row["verdict"] == "hold") == (row["identity"] in self.flawed) for row in rows if row["width"])

    def check_records(self, rows):
        counts = Counter(row["identity"] for row in rows if row["file"]["size"])
        assert self.shown <= counts.keys()
        assert set(counts.values()) <= {1}


class WatchingCoils(Watching):
    kind = "coils"

    def __init__(self):
        super().__init__()
        self.counters = Counter()

    def next_name(self, folder):
        self.counters[folder] += 1
        return f"{folder}/f{self.counters[folder]}.png"

    @rule(folder=st.sampled_from("AB"))
    def end(self, folder):
        self.site.end(folder)

    @rule(folder=st.sampled_from("AB"))
    def use_the_id_again(self, folder):
        shutil.rmtree(self.site.root / folder, ignore_errors=True)
        self.files = {path: own for path, own in self.files.items() if path.parent.name != folder}
        self.counters[folder] = 0

    def check(self):
        for folder in {path.name for path in self.site.out.glob("coils/?")} | set(self.counters):
            self.site.end(folder)
        self.catch_up()
        passes = {name: records(self.site.out / "coils" / name) for name in self.site.verdicts()}
        self.check_records([row for rows in passes.values() for row in rows])
        for name, rows in passes.items():
            if (coil := self.site.summary(name))["verdict"] == "pass":
                spans = [[HEIGHT * n, HEIGHT * (n + 1)] for n in range(coil["rows"] // HEIGHT)]
                assert [(row["verdict"], row["rows"]) for row in rows] == [("pass", span) for span in spans]
                assert not self.flawed & {row["identity"] for row in rows}
                own = {identity for path, identity in self.files.items() if path.parent.name == name}
                assert own <= {row["identity"] for row in rows}


TestScan, TestCoils = Watching.TestCase, WatchingCoils.TestCase
TestScan.settings = TestCoils.settings = settings(max_examples=25, stateful_step_count=25)

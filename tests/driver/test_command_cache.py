"""The build cache: when it builds again, and what it removes."""
import ctypes
import fcntl
import os
import shutil
import time
from pathlib import Path

from driver.support import KERNELC, DriverTestCase, main
from runner.tools import TIMEOUT_SECONDS

PRINTER = '#include <stdio.h>\nint value(void);\nint main(void) { printf("%d", VALUE); }\n'
DAY = 24 * 60 * 60


class Cached:
    def runs(self, expected, *flags, builds, env=None):
        result = self.kernelc("run", "-v", *flags, "app.kc", env=env)
        self.assertEqual((result.stdout, "libkc.a" in result.stderr), (str(expected), builds))

    def path(self, *flags, env=None):
        return Path(self.kernelc("--cached", "app.kc", *flags, env=env).stdout.rstrip("\n"))

    def rewrite(self, name, text):
        """The file keeps its time of change, as after an edit within one tick of the clock."""
        before = (self.folder / name).stat()
        os.utime(self.write(name, text), ns=(before.st_atime_ns, before.st_mtime_ns))


class CacheKeys(Cached, DriverTestCase):
    def test_headers(self):
        self.write("app.kc", "#include <value.h>\n" + PRINTER)
        self.write("late é/value.h", "#define VALUE 1\n")
        flags = ["-Iearly", "-Ilate é"]
        self.runs(1, *flags, builds=True)
        self.runs(1, *flags, builds=False)
        self.rewrite("late é/value.h", "#define VALUE 2\n")
        self.runs(2, *flags, builds=True)
        self.rewrite("late é/value.h", "#define VALUE  2\n")  # a message would give its column
        self.runs(2, *flags, builds=True)
        self.write("early/value.h", "#define VALUE 3\n")
        self.runs(3, *flags, builds=True)
        shutil.rmtree(self.folder / "early")
        self.runs(2, *flags, builds=False)

    def test_flags_and_the_environment(self):
        self.write("app.kc", "#include <value.h>\n" + PRINTER)
        for name, value in ("one", 1), ("two", 2):
            self.write(f"{name}/value.h", f"#define VALUE {value}\n")
            self.runs(value, builds=True, env={"CPATH": name})
        self.runs(2, "-fno-inline", builds=True, env={"CPATH": "two"})
        self.runs(2, builds=True, env={"CPATH": "two", "KERNELC_TILE_TUNING": ""})
        self.runs(1, builds=False, env={"CPATH": "one", "KC_THREADS": "2"})

    def test_the_tools(self):
        self.write("app.kc", PRINTER.replace("VALUE", "1"))
        self.write("my-cc", '#!/bin/sh\nexec cc "$@"\n', mode=0o755)
        paths = [self.path(), self.path(env={"CC": "./my-cc"})]
        self.write("my-cc", '#!/bin/sh\nexec cc "$@" -s\n', mode=0o755)
        paths.append(self.path(env={"CC": "./my-cc"}))

        prefix = Path(KERNELC).parents[1]
        self.write("copy/bin/kernelc", Path(KERNELC).read_bytes(), mode=0o755)
        self.write("copy/lib/libkc.a", (prefix / "lib/libkc.a").read_bytes())
        (self.folder / "copy/include").symlink_to(prefix / "include")
        for changed in "app.kc", "copy/bin/kernelc", "copy/lib/libkc.a":
            os.utime(self.folder / changed, (1, 1))
            paths.append(self.command("copy/bin/kernelc", "--cached", "app.kc").stdout)
        self.assertEqual(len(set(paths)), 6)

    def test_nvrtc_and_device_code(self):
        self.write("app.kc", PRINTER.replace("VALUE", "1"))
        without = self.path()
        self.need_nvrtc()
        self.assertNotEqual(self.path(), without)
        self.write("code.cu", '#include "code.h"\n')
        self.write("code.h", "")
        first = self.path("code.cu")
        self.assertEqual(self.path("code.cu"), first)
        self.write("code.h", "#include JOIN(a, b)\n")
        self.assertEqual(len({first, self.path("code.cu"), self.path("code.cu")}), 3)

    def test_objects_and_libraries(self):
        def make(value, folder):
            self.write("value.c", f"int value(void) {{ return {value}; }}\n")
            self.command("cc", "-c", "value.c")
            (self.folder / folder).mkdir(exist_ok=True)
            self.command("ar", "rc", f"{folder}/libvalue.a", "value.o")

        self.write("app.kc", PRINTER.replace("VALUE", "value()"))
        library = dict(builds=True, env={"LIBRARY_PATH": "late"})
        for value in 1, 2:
            make(value, "late")
            self.runs(value, "value.o", builds=True)
            self.runs(value, "-Wl,--as-needed,value.o", builds=True)
            self.runs(value, "-L", "early", "-lvalue", **library)
        make(3, "early")
        self.runs(3, "-L", "early", "-lvalue", **library)
        self.runs(3, "-L", "early", "-lvalue", **{**library, "builds": False})

    def change_during_the_build(self, source):
        self.write("app.kc", '#include "value.h"\n' + source)
        self.write("value.h", "#define VALUE 1\n")
        self.write("next.h", "#define VALUE 2\n")
        self.write("my-cc", '#!/bin/sh\ncase "$*" in *" -c "*) [ ! -e next.h ] || '
                   'mv next.h value.h ;; esac\nexec cc "$@"\n', mode=0o755)

    def test_a_source_that_changes_during_the_build(self):
        self.change_during_the_build(PRINTER)
        self.runs(2, "--cc=./my-cc", builds=True)
        self.write("value.h", "#define VALUE 1\n")
        self.runs(1, "--cc=./my-cc", builds=True)

    def test_a_library_from_such_a_build_hides_no_later_one(self):
        self.change_during_the_build("int value(void) { return VALUE; }\n")
        flags = ["-shared", "-fPIC", "--cc=./my-cc"]
        self.assertEqual(ctypes.CDLL(self.path(*flags)).value(), 2)
        self.write("value.h", "#define VALUE 1\n")
        self.assertEqual(ctypes.CDLL(self.path(*flags)).value(), 1)


class CacheFiles(Cached, DriverTestCase):
    def setUp(self):
        super().setUp()
        self.write("app.kc", PRINTER.replace("VALUE", "7"))

    def test_damage_is_repaired(self):
        program = self.path()
        record, whole = program.parent / ".record", program.read_bytes()
        for damage in [lambda: program.write_bytes(whole[:len(whole) // 2]),
                       lambda: program.write_bytes(whole[:-1] + bytes([whole[-1] ^ 1])),
                       lambda: program.chmod(0o644), program.unlink,
                       lambda: record.write_text(record.read_text().replace("build 1", "build 0"))]:
            damage()
            self.runs(7, builds=True)
        self.runs(7, builds=False)

    def test_of_many_runs_at_once_one_builds(self):
        processes = [self.start("run", "-v", "app.kc") for _ in range(6)]
        results = [process.communicate(timeout=TIMEOUT_SECONDS) for process in processes]
        self.assertEqual([output for output, _ in results], [b"7"] * 6)
        self.assertEqual(sum(b"libkc.a" in messages for _, messages in results), 1)

    def test_the_folder(self):
        unset = {"KC_BUILD_CACHE": "", "HOME": str(self.folder)}
        library = self.path("-shared", env={**unset, "XDG_CACHE_HOME": ""})
        self.assertEqual(library.parents[1], self.folder.resolve() / ".cache/kernelc/builds")
        self.assertEqual(library.name, "app.so")
        self.assertEqual(library.parent.stat().st_mode & 0o077, 0)

    def add_entry(self, name, megabytes, idle_seconds):
        folder = self.cache / name
        folder.mkdir(parents=True)
        with open(folder / "program", "wb") as program:
            program.truncate(megabytes << 20)
        (folder / ".record").touch()
        os.utime(folder / ".record", (time.time() - idle_seconds,) * 2)
        return name

    def test_old_results_are_removed_and_nothing_else(self):
        kept = [self.add_entry("1" * 16, 200, DAY), self.add_entry("2" * 16, 200, 2 * DAY),
                self.add_entry("not an entry", 900, 90 * DAY),
                self.add_entry("a" * 16, 1, 90 * DAY)]
        self.add_entry("3" * 16, 200, 3 * DAY)
        with open(self.cache / kept[-1] / ".record") as in_use:
            fcntl.flock(in_use, fcntl.LOCK_EX)
            program = self.path()
        self.assertCountEqual(os.listdir(self.cache), [*kept, program.parent.name])

        os.utime(program.parent / ".record", (1, 1))
        self.runs(7, builds=False)  # which counts as a use
        other = self.path("-O1")
        self.assertCountEqual(os.listdir(self.cache),
                              [*kept[:-1], program.parent.name, other.parent.name])


if __name__ == "__main__":
    main()

# SPDX-License-Identifier: GPL-2.0-only
"""Servers under an even load. Each listens on a Unix socket, or reads a pipe."""

import itertools
import os
import pwd
import signal
import socket
import subprocess

from scene import children

# Between a client's requests.
PAUSE = 0.0002
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}


def connect(scene, name):
    def attempt():
        with socket.socket(socket.AF_UNIX) as client:
            client.connect(scene.path(name))
            return client.makefile("rwb")
    return scene.await_result(attempt)


def exchange(stream, request):
    """Returns the first line of the reply."""
    stream.write(request)
    stream.flush()
    line = stream.readline()
    if not line:
        raise ConnectionError("the server has gone")
    return line


class Redis:
    def __init__(self, scene):
        self.pid = scene.start(
            scene.stock("redis", "redis-server"), "--port", 0, "--unixsocket", "sock",
            "--save", "", "--enable-debug-command", "yes",
            "--rdb-key-save-delay", 100000).pid
        self.scene = scene
        self.stream = connect(scene, "sock")
        scene.start_load(scene.stock("redis", "redis-benchmark"), "-s", "sock", "-c", 4,
                         "-r", 1000, "-t", "set,get", "-n", 20000, "-l", "-q")

    def ask(self, *words):
        request = f"*{len(words)}\r\n" + "".join(
            f"${len(str(word))}\r\n{word}\r\n" for word in words)
        line = exchange(self.stream, request.encode())
        if line.startswith(b"-"):
            raise ValueError(line)
        if line.startswith(b"*"):
            for _ in range(2 * int(line[1:])):
                self.stream.readline()

    def begin_save(self):
        """The child only dawdles, and is then told to give up."""
        self.ask("bgsave")
        self.scene.is_over.wait(0.2)
        for child in children(self.pid):
            os.kill(child, signal.SIGUSR1)
        self.scene.await_result(lambda: not children(self.pid))


class Nginx:
    CONFIGURATION = """
        daemon off; worker_processes 2; pid nginx.pid; events {}
        http {
            access_log off; keepalive_requests 100000000;
            client_body_temp_path tmp; proxy_temp_path tmp; scgi_temp_path tmp;
            fastcgi_temp_path tmp; uwsgi_temp_path tmp;
            gzip on; gzip_types *;
            server {
                listen unix:sock; root www;
                location ~ ^/tag/(\\w+-?)+$ { return 204; }
            }
        }"""

    def __init__(self, scene):
        scene.write("nginx.conf", self.CONFIGURATION)
        scene.write("www/small.txt", "hello\n")
        self.scene = scene
        self.pid = scene.start(scene.stock("nginx", "nginx"), "-p", scene.folder, "-c",
                               "nginx.conf", "-e", "error.log", stop=signal.SIGTERM).pid
        streams = itertools.cycle([connect(scene, "sock") for _ in range(4)])
        scene.keep_calling(lambda: self.get_small(next(streams)), PAUSE)

    @staticmethod
    def get_small(stream):
        line = exchange(stream, b"GET /small.txt HTTP/1.1\r\nHost: a\r\n\r\n")
        if b" 200 " not in line:
            raise ValueError(line)
        while stream.readline() not in (b"hello\n", b""):
            pass

    def get(self, path, header="Accept: */*"):
        with connect(self.scene, "sock") as stream:
            exchange(stream, f"GET {path} HTTP/1.1\r\nHost: a\r\n{header}\r\n"
                     "Connection: close\r\n\r\n".encode())
            stream.read()


class Postgres:
    def __init__(self, scene):
        # It refuses to run as root, and another user may not reach the cache.
        user = {} if os.geteuid() else {"user": pwd.getpwnam("nobody").pw_uid}
        subprocess.run(["sh", "-c", 'cp -al "$0" pg || { rm -r pg; cp -a "$0" pg; }',
                        scene.stock("postgres", "..")], cwd=scene.folder, check=True,
                       stderr=subprocess.DEVNULL)
        scene.start("pg/bin/initdb", "-D", "data", "-A", "trust", "-U", "postgres",
                    "--no-locale", "--no-sync", **user).wait()
        self.pid = scene.start("pg/bin/postgres", "-D", "data", "-k", scene.folder, "-h", "",
                               "-F", stop=signal.SIGQUIT, **user).pid
        self.scene = scene
        self.address = ["-h", scene.folder, "-U", "postgres"]
        scene.await_result(lambda: not scene.start("pg/bin/pg_isready", *self.address).wait())
        self.session = scene.start("pg/bin/psql", "-XqAt", "-v", "ON_ERROR_STOP=1",
                                   *self.address, **PIPES)
        self.ask("CREATE TABLE counter AS SELECT 0 AS n;"
                 "CREATE TABLE item AS SELECT i, md5(i::text) FROM generate_series(1, 1000) i;"
                 "CREATE INDEX ON item (i); ANALYZE;")
        self.load("\\set i random(1, 1000)\nSELECT * FROM item WHERE i = :i;", 3, 3000)

    def ask(self, statements):
        line = exchange_text(self.session, f"{statements}\n\\echo done\n")
        while line not in ("done\n", ""):
            line = self.session.stdout.readline()

    def load(self, script, clients, rate):
        name = f"load{rate}.sql"
        self.scene.write(name, script)
        self.scene.start_load("pg/bin/pgbench", "-n", "-f", name, "-c", clients, "-R", rate,
                              "-T", 3600, *self.address, "postgres")


def exchange_text(process, request):
    process.stdin.write(request)
    process.stdin.flush()
    line = process.stdout.readline()
    if not line:
        raise ConnectionError("the program has gone")
    return line


class Sqlite:
    """Its shell. With a write-ahead log, one commit in hundreds runs a checkpoint."""

    def __init__(self, scene, statement):
        shell = scene.start(scene.stock("sqlite", "sqlite3"), "shop.db", **PIPES)
        self.pid = shell.pid
        exchange_text(shell, "CREATE TABLE t(a INTEGER PRIMARY KEY, b);"
                      "PRAGMA synchronous = NORMAL; PRAGMA journal_mode = WAL;\n")
        scene.keep_calling(lambda: exchange_text(shell, f"{statement} SELECT 1;\n"), PAUSE)


class Memcached:
    def __init__(self, scene, keys):
        self.pid = scene.start(scene.stock("memcached", "memcached"), "-s", scene.path("sock"),
                               "-t", 2, "-m", 2048, "-u", pwd.getpwuid(os.geteuid()).pw_name).pid
        stream = connect(scene, "sock")
        count = itertools.count()
        scene.keep_calling(lambda: exchange(
            stream, b"set key%d 0 0 2000\r\n%s\r\n" % (next(count) % keys, b"v" * 2000)), PAUSE)


class Store:
    def __init__(self, scene, fault):
        store = scene.start(f"{scene.programs}/casebook-store", fault, stdout=subprocess.PIPE)
        store.stdout.readline()
        self.pid = store.pid

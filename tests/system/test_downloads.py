"""A file that changes during its download arrives as one whole version, or visibly cut."""

import itertools
import os
import shutil
import threading

import pytest
from harness import FRAMED, Http1, connect, noise, plain_and_tls, prose, replace, run, write
from harness.usage import MIB, wait_until_idle

pytestmark = pytest.mark.quic

CUT = (EOFError, ConnectionResetError)
MTIME = 1_600_000_000


@pytest.fixture
def server(stoker, root):
    return stoker.start({"sites": plain_and_tls({"root": root})})


@pytest.fixture
def begin(server, protocol):
    """Returns a function that finishes the download, once the server has sent all that it can."""

    def begin(headers=None):
        options = {"window": 1 << 16} if protocol in FRAMED else {}
        client = server.client(protocol, receive_buffer=1 << 16, **options)
        stream = client.send_request("GET", "/a.bin", headers)
        if protocol in FRAMED:
            client.receive_until(lambda: client.streams[stream].body)
        else:
            head = client.read_head()
            first = client.read_exactly(1000)
        wait_until_idle(*server.workers())
        if protocol in FRAMED:
            return lambda: client.read_response(stream).body
        return lambda: first + client.read_exactly(int(head["Content-Length"]) - len(first))

    return begin


def overwrite(path, content):
    """Without truncating, so the very pages that a socket may refer to are changed."""
    with open(path, "r+b") as file:
        file.write(content)


def copy_over(path, content, *options):
    run("cp", *options, write(path.with_name("source"), content, MTIME), path, check=True)


def copy_over_with_the_same_date(path, content):
    copy_over(path, content, "-p")


def copy_a_longer_file_over(path, content):
    copy_over(path, content + b"more")


def truncate(path, _):
    os.truncate(path, 100)


def whole_or_cut(finish, *versions):
    """The body, or None if it was cut."""
    try:
        body = finish()
    except CUT:
        return None
    is_one_version = body in versions  # Not in the assertion, which would print them.
    assert is_one_version, "a mix that looks whole"
    return body


# All of the smaller ones fits in the socket's queue.
@pytest.mark.parametrize("size", [600_000, 2 * MIB, 32 * MIB])
@pytest.mark.parametrize(
    "change", [copy_over, copy_over_with_the_same_date, copy_a_longer_file_over, overwrite, truncate]
)
def test_a_file_rewritten_during_its_download(server, root, begin, change, size):
    old, new = b"o" * size, b"n" * size
    write(root / "a.bin", old, MTIME)
    finish = begin()
    change(root / "a.bin", new)
    if not whole_or_cut(finish, old):
        server.wait_for_error("the download of /a.bin was cut short: the file was rewritten")
    assert whole_or_cut(lambda: server.get("/a.bin").body, (root / "a.bin").read_bytes())


@pytest.mark.parametrize("ranges", ["bytes=5-", "bytes=0-9999999,20000000-"])
def test_a_file_rewritten_during_the_download_of_a_part(root, begin, ranges):
    write(root / "a.bin", b"o" * (32 * MIB))
    finish = begin({"Range": ranges})
    overwrite(root / "a.bin", b"n" * (32 * MIB))
    with pytest.raises(CUT):
        finish()


@pytest.mark.parametrize("size", [60_000, 900_000, 64 * MIB])
def test_bytes_that_wait_at_the_client_do_not_change(server, root, size):
    """The whole answer has left the server by the time of the write, so nothing could cut it short."""
    unread = 50_000
    write(root / "a.bin", b"o" * size, MTIME)
    client = server.client(receive_buffer=1 << 17)
    client.send_request("GET", "/a.bin")
    client.read_head()
    client.read_exactly(size - unread)
    wait_until_idle(*server.workers())
    overwrite(root / "a.bin", b"n" * size)
    assert client.read_exactly(unread).count(b"o") == unread


def test_a_file_rewritten_while_it_goes_to_a_unix_socket(stoker, root, tmp):
    old = write(root / "a.bin", b"o" * 150_000).read_bytes()
    server = stoker.start({"sites": [{"listen": f"unix:{tmp}/socket", "root": root}]})
    with Http1(connect(tmp / "socket")) as client:
        client.send_request("GET", "/a.bin")
        head = client.read_head()
        wait_until_idle(*server.workers())
        overwrite(root / "a.bin", old.upper())
        whole_or_cut(lambda: client.read_body(head), old)


def append(path):
    with open(path, "ab") as file:
        file.write(b"one more line\n")


HARMLESS = {
    "replaced": lambda path: replace(path, "new"),
    "deleted": os.unlink,
    "moved": lambda path: path.rename(path.with_name("old")),
    "linked": lambda path: os.link(path, path.with_name("link")),
    "chmod": lambda path: path.chmod(0o444),
    "appended to": append,
}


@pytest.mark.parametrize("change", HARMLESS)
def test_a_change_that_leaves_the_bytes_alone_does_not_cut_a_download(root, begin, change):
    content = noise(8 * MIB)
    write(root / "a.bin", content)
    finish = begin()
    HARMLESS[change](root / "a.bin")
    assert whole_or_cut(finish, content)


@pytest.mark.parametrize("coding", ["identity", "gzip"])
def test_a_file_that_keeps_being_copied_over_is_never_mixed(server, root, tmp, protocol, coding):
    versions = [prose(size, size) for size in (1_200_000, 1_200_001, 1_500_000, 30_000)]
    sources = [write(tmp / str(len(content)), content) for content in versions]
    shutil.copyfile(sources[0], root / "a.txt")
    done = threading.Event()

    def keep_copying():
        for source in itertools.takewhile(lambda _: not done.wait(0.002), itertools.cycle(sources)):
            shutil.copyfile(source, root / "a.txt")

    writer, tags = threading.Thread(target=keep_copying), {}
    writer.start()
    try:
        for _ in range(60):
            try:
                response = server.get("/a.txt", {"Accept-Encoding": coding}, protocol=protocol)
            except CUT:
                continue
            if response.status != 503:
                # While the copy is under way, the file really is the first part of a version.
                body = response.decoded
                assert any(version.startswith(body) for version in versions)
                assert tags.setdefault(response["ETag"], hash(body)) == hash(body)
    finally:
        done.set()
        writer.join()
    assert server.get("/a.txt", {"Accept-Encoding": coding}).decoded in versions

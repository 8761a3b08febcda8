"""A slow client never occupies the application, and a quick one is never kept waiting."""

import re
import subprocess

import pytest
from harness import DEADLINE, noise, plain_and_tls, request_bytes, wait_until
from harness.applications import Upload, pieces, post
from harness.background import background
from harness.upstream import abort, begin, chunk, response_head
from harness.usage import MIB, bounded_memory, descriptors, wait_until_idle

pytest_plugins = "harness.operations", "harness.applications"

LONG = noise(32 * MIB)  # more than socket buffers hold
UPLOAD = noise(3 * MIB)
CHUNKED = {"Transfer-Encoding": "chunked"}
SLOW = {"receive_buffer": 4096}


@pytest.fixture
def spool(stoker, monkeypatch):
    directory = stoker.directory("spool")
    directory.chmod(0o1777)
    monkeypatch.setenv("TMPDIR", str(directory))
    return directory


@pytest.fixture
def start(start_site, upstream, spool):
    return lambda route={}, **keys: start_site({"proxy": upstream.url, **route}, **keys)


def spooled(server):
    return server.metric("stoker_spool_bytes")


def spool_files(server, spool):
    return [name for pid in server.workers() for name in descriptors(pid) if name.startswith(str(spool))]


def wait_until_given_back(server, spool):
    wait_until(lambda: spooled(server) == 0 and not spool_files(server, spool), "the spool to be empty")


def settle(server):
    for pid in server.workers():
        wait_until_idle(pid)


@pytest.mark.parametrize("size", [2, 100_000, len(UPLOAD)])
@pytest.mark.parametrize("declared", [True, False], ids=["declared", "chunked"])
@pytest.mark.quic
def test_an_upload_is_gathered_and_sent_with_its_length(start, upstream, protocol, size, declared):
    server, body = start(), UPLOAD[:size]
    upload = Upload(server.client(protocol), length=size if declared else None).send(body[:-1])
    settle(server)
    assert not upstream.has_caller
    upload.send(body[-1:]).end()
    peer, request = upstream.take()
    assert (request["Content-Length"], request["Transfer-Encoding"]) == (str(size), None)
    assert request.body == body
    peer.respond(b"thanks")
    assert upload.response().body == b"thanks"


def test_an_empty_chunked_upload_has_length_0(start, upstream, protocol):
    upstream.echo()
    assert Upload(start().client(protocol)).end().response().status == 200
    assert upstream.requests[0]["Content-Length"] == "0"


def test_the_server_itself_says_continue(start, upstream):
    client = start().client()
    upload = Upload(client, length=4, headers={"Expect": "100-continue"})
    assert client.read_head().status == 100 and not upstream.has_caller
    upstream.echo()
    assert upload.send(b"body").response().body == b"body"


def test_a_long_upload_waits_in_an_unlinked_file(start, upstream, spool, protocol):
    server = start()
    upstream.serve(lambda peer, request: peer.respond())
    with bounded_memory(server.workers()[0]):
        upload = Upload(server.client(protocol)).send(LONG)
        wait_until(lambda: spooled(server) > len(LONG) - MIB)
        assert len(spool_files(server, spool)) == 1 and not list(spool.iterdir())
        assert upload.end().response().status == 200
    assert upstream.requests[0].body == LONG
    wait_until_given_back(server, spool)


def test_a_file_that_is_used_again_shows_nothing_of_the_last_upload(start, upstream, protocol):
    upstream.serve(lambda peer, request: peer.respond())
    client = start().client(protocol)
    for size, byte in [(900_000, b"a"), (400_000, b"b"), (1_500_000, b"c"), (600_000, b"d")]:
        assert client.request("POST", "/", body=size * byte).status == 200
        assert len(upstream.requests[-1].body) == upstream.requests[-1].body.count(byte) == size


def test_what_is_short_stays_in_memory(start, upstream, spool):
    server = start()
    upload = Upload(server.client(**SLOW)).send(UPLOAD[:30_000])
    settle(server)
    assert not spool_files(server, spool)
    upload.end()
    upstream.take()[0].respond(LONG[:200_000])
    settle(server)
    assert not spool_files(server, spool) and upload.response().body == LONG[:200_000]


@pytest.mark.quic
def test_an_abandoned_upload_never_reaches_the_application(start, upstream, spool, protocol):
    server = start()
    client = server.client(protocol)
    Upload(client).send(UPLOAD)
    wait_until(lambda: spooled(server))
    abort(client)
    wait_until_given_back(server, spool)
    assert not upstream.has_caller


@pytest.mark.quic
def test_a_stalled_upload_times_out_without_the_application(start, upstream, spool, protocol):
    server = start(timeouts={"body": "300ms"})
    assert Upload(server.client(protocol)).send(UPLOAD[:200_000]).response().status == 408
    wait_until_given_back(server, spool)
    assert not upstream.has_caller


def test_a_gathered_upload_goes_to_the_upstream_that_is_up(start, upstream, new_upstream):
    server = start({"proxy": [new_upstream().url, upstream.echo().url]})
    assert [post(server.client(), "/", UPLOAD).body == UPLOAD for _ in range(2)] == [True, True]


def test_a_request_behind_an_upload_is_answered_in_turn(start, upstream):
    upstream.echo()
    client = start().client()
    client.send(request_bytes("/", method="PUT", body=UPLOAD[:300_000]) + request_bytes("/"))
    assert [client.read_response().body for _ in range(2)] == [UPLOAD[:300_000], b"upstream"]


@pytest.mark.parametrize("framing", ["length", "chunks"])
def test_an_answer_is_taken_at_once_from_the_application(start, upstream, spool, protocol, framing):
    server = start()
    with bounded_memory(server.workers()[0]):
        answer = begin(server.client(protocol, **SLOW))
        peer, _ = upstream.take()
        if framing == "length":
            peer.respond(LONG)
        else:
            peer.send(response_head(CHUNKED) + chunk(LONG) + chunk(b""))
        wait_until(lambda: spooled(server) > len(LONG) / 2)
        settle(server)

        # The link is free for the next request, while the first client has read nothing.
        other = begin(server.client(protocol))
        peer.read_request()
        peer.respond(b"next")
        assert other().body == b"next"
        assert answer().body == LONG
    wait_until_given_back(server, spool)


@pytest.mark.quic
def test_each_piece_of_an_answer_is_passed_on_as_it_comes(start, upstream, protocol):
    arriving = pieces(start().client(protocol))
    peer, _ = upstream.take()
    peer.send(response_head(CHUNKED))
    for piece in [b"one", b"two", b"three"]:
        peer.send(chunk(piece))
        assert next(arriving) == piece


def test_a_client_that_has_caught_up_gets_new_pieces_at_once(start, upstream, protocol):
    server = start()
    arriving = pieces(server.client(protocol, **SLOW))
    peer, _ = upstream.take()
    peer.send(response_head(CHUNKED) + chunk(LONG))
    wait_until(lambda: spooled(server))
    received = bytearray()
    while len(received) < len(LONG):
        received += next(arriving)
    peer.send(chunk(b"news"))
    assert received == LONG and next(arriving) == b"news"


def test_a_spooled_answer_that_is_cut_looks_cut(start, upstream, spool, protocol):
    server = start()
    answer = begin(server.client(protocol, **SLOW))
    peer, _ = upstream.take()
    peer.send(response_head(CHUNKED) + chunk(LONG))
    peer.close()
    with pytest.raises((EOFError, OSError)):
        answer()
    wait_until_given_back(server, spool)


@pytest.mark.quic
def test_a_client_that_leaves_gives_the_spool_back(start, upstream, spool, protocol):
    server = start()
    client = server.client(protocol, **SLOW)
    begin(client)
    upstream.take()[0].respond(LONG)
    wait_until(lambda: spooled(server))
    abort(client)
    wait_until_given_back(server, spool)


def test_a_worker_that_dies_gives_its_share_back(start, upstream):
    server = start(limits={"spool": "4MiB"})
    upstream.echo()
    Upload(server.client()).send(UPLOAD)
    wait_until(lambda: spooled(server) > 2 * MIB)
    server.kill_worker(server.workers()[0])
    wait_until(lambda: spooled(server) == 0)
    assert post(server.client(), "/", UPLOAD, declared=False).body == UPLOAD


UNSPOOLED = {
    "an event stream": ({}, {}, {"Content-Type": "text/event-stream"}),
    "X-Accel-Buffering": ({}, {}, {"X-Accel-Buffering": "no"}),
    "buffer: false": ({"buffer": False}, {}, {}),
    "spool: off": ({}, {"limits": {"spool": "off"}}, {}),
}


@pytest.mark.parametrize("route, keys, fields", UNSPOOLED.values(), ids=UNSPOOLED)
def test_some_answers_keep_to_the_pace_of_the_client(start, upstream, in_thread, route, keys, fields):
    server = start(route, **keys)
    client = server.client(**SLOW)
    client.send_request("GET", "/")
    peer, _ = upstream.take()
    sending = in_thread(peer.send, response_head({**CHUNKED, **fields}) + chunk(LONG) + chunk(b""))
    head = client.read_head()
    settle(server)
    assert spooled(server) == 0 and not sending.done()
    assert client.read_body(head) == LONG


def test_a_tunnel_is_not_spooled(start, upstream, in_thread):
    server, upgrade = start(), {"Connection": "Upgrade", "Upgrade": "websocket"}
    client = server.client(**SLOW)
    client.send_request("GET", "/", upgrade)
    sending = in_thread(upstream.take()[0].send, response_head(upgrade, 101) + LONG)
    assert client.read_head().status == 101
    settle(server)
    assert spooled(server) == 0 and not sending.done()
    assert client.read_exactly(len(LONG)) == LONG


@pytest.mark.quic
def test_without_buffer_an_upload_is_streamed(start, upstream, protocol):
    upload = Upload(start({"buffer": False}).client(protocol)).send(b"first")
    peer = upstream.accept()
    assert peer.read_request_head()["Transfer-Encoding"] == "chunked" and peer.read_chunk() == b"first"
    upload.end()
    assert peer.read_chunk() == b""


def test_answers_take_half_of_the_spool_over_all_workers(start, upstream):
    server = start(limits={"spool": "8MiB"}, workers=2)
    upstream.serve(lambda peer, request: peer.respond(request.body or LONG))
    answers = [begin(server.client(**SLOW)) for _ in range(4)]
    wait_until(lambda: spooled(server) > 3 * MIB)
    settle(server)
    assert spooled(server) <= 4 * MIB
    assert post(server.client(), "/", UPLOAD, declared=False).body == UPLOAD
    assert all(answer().body == LONG for answer in answers)


@pytest.fixture(params=["off", "at its limit", "missing", "read-only", "disk full"])
def lacking(request, stoker, start, upstream, spool):
    """A server whose spool cannot take UPLOAD, and the cause that its log must name."""
    if request.param == "off":
        return start(limits={"spool": "off"}), "limits.spool"
    if request.param == "at its limit":
        return start(limits={"spool": "1MiB"}), "limits.spool"
    if request.param == "missing":
        server = start()
        spool.rmdir()
        return server, "No such file"
    namespace = request.getfixturevalue("namespace")
    option, cause = ("ro", "Read-only") if request.param == "read-only" else ("size=1m", "No space")
    namespace.mount("-t", "tmpfs", "-o", option, "spool", spool)
    config = {"sites": plain_and_tls({"proxy": upstream.url}), "limits": {"spool": "1GiB"}}
    return namespace.start(stoker.server(), config), cause


def test_without_room_an_answer_is_slowed(lacking, upstream):
    server, _ = lacking
    upstream.serve(lambda peer, request: peer.respond(LONG))
    with bounded_memory(server.workers()[0]):
        client = server.client(**SLOW)
        client.send_request("GET", "/")
        head = client.read_head()
        settle(server)
        assert client.read_body(head) == LONG


def test_without_room_an_upload_of_known_length_is_streamed(lacking, upstream, protocol):
    server, _ = lacking
    upstream.echo()
    assert post(server.client(protocol), "/", UPLOAD).body == UPLOAD
    wait_until(lambda: spooled(server) == 0)


def test_without_room_an_upload_of_unknown_length_is_503(lacking, upstream, protocol):
    server, cause = lacking
    assert post(server.client(protocol), "/", UPLOAD, declared=False).status == 503
    server.wait_for_error(cause)
    assert not upstream.has_caller
    upstream.echo()
    assert post(server.client(protocol), "/", b"short", declared=False).body == b"short"


def test_what_is_spooled_outlasts_a_reload(start, upstream, protocol):
    server = start(workers=2)
    upstream.serve(lambda peer, request: peer.respond(request.body or LONG))
    answer = begin(server.client(protocol, **SLOW))
    upload = Upload(server.client(protocol)).send(UPLOAD)
    wait_until(lambda: spooled(server) > len(LONG) / 2)
    server.reload()
    assert spooled(server) > len(LONG) / 2
    assert upload.send(b"more").end().response().body == UPLOAD + b"more"
    assert answer().body == LONG
    wait_until(lambda: spooled(server) == 0)


def test_the_loop_never_touches_the_spool(start, upstream, spool, tmp):
    server = start()
    upstream.echo()
    # Without -f, strace follows the loop's thread alone.
    strace = ["strace", "-y", "-o", tmp / "calls", "-p", server.workers()[0]]
    with background(*strace, stderr=subprocess.PIPE) as tracer:
        assert "attached" in tracer.stderr.readline()
        upload = Upload(server.client(**SLOW)).send(LONG[: 12 * MIB])
        wait_until(lambda: spooled(server))
        assert upload.end().response().body == LONG[: 12 * MIB]
        wait_until_given_back(server, spool)
        tracer.terminate()
        tracer.wait(DEADLINE)
    calls = (tmp / "calls").read_text()
    assert "epoll" in calls and not re.findall(f".*{spool}.*", calls)
